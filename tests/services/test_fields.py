import pytest

from kubewright.applier.fields import changed, is_settled
from kubewright.applier.ignored_fields import without_controlled_fields
from kubewright.applier.objects import waves
from kubewright.applier.secrets import without_secrets
from kubewright.graph.plan import Difference

LIST = {"f:a": {'k:{"name":"x"}': {".": {}, "f:name": {}, "f:b": {}}}}
REAL = "LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCg=="


def thing(kind, version="v1", **rest):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": "a"}, **rest}


@pytest.mark.parametrize(
    ("live", "desired", "owned", "settled"),
    [
        ({"a": {"b": 1, "defaulted": 2}}, {"a": {"b": 1}}, {"f:a": {"f:b": {}}}, True),
        ({"a": [{"name": "x", "b": 1, "c": 2}]}, {"a": [{"name": "x", "b": 1}]}, LIST, True),
        ({"a": {"b": 1}}, {"a": {"b": 2}}, {"f:a": {"f:b": {}}}, False),
        ({"a": {"b": 1}}, {"a": {"b": True}}, {"f:a": {"f:b": {}}}, False),
        ({"a": {"b": 1, "c": 2}}, {"a": {"b": 1}}, {"f:a": {"f:b": {}, "f:c": {}}}, False),
        ({"a": [{"name": "x", "b": 1}]}, {"a": [{"name": "x"}]}, LIST, False),
        ({"a": {"b": 1, "c": 2}}, {"a": {"b": 1}}, {"f:a": {}}, False),
        ({"a": [{"name": "x"}, {"name": "y"}]}, {"a": [{"name": "x"}]}, {"f:a": {}}, False),
    ],
)
def test_only_a_sure_match_spares_the_dry_run(live, desired, owned, settled):
    assert is_settled(thing("A", **live), thing("A", **desired), owned) is settled


@pytest.mark.parametrize(
    ("old", "new", "found"),
    [
        ({"b": 1}, {"b": 0}, ("a.b", 1, 0)),
        (None, {"b": 1}, ("a.b", None, 1)),
        (None, {}, ("a", None, {})),
        ("text", {"b": 1}, ("a", "text", {"b": 1})),
        ([{"name": "x", "b": 1}], [{"name": "x", "b": 2}], ("a[x].b", 1, 2)),
        ([{"name": "y"}], [{"name": "y"}, {"name": "x"}], ("a[x].name", None, "x")),
        (["get", "put"], ["get", "list"], ("a[1]", "put", "list")),
        (["get", "put"], ["get"], ("a", ["get", "put"], ["get"])),
    ],
)
def test_a_field_is_named_with_both_values(old, new, found):
    assert changed(thing("A", a=old), thing("A", a=new)) == (Difference(*found),)


def test_a_new_order_is_a_difference():
    one, two = {"name": "x"}, {"name": "y"}
    assert changed(thing("A", a=[one, two]), thing("A", a=[two, one]))


@pytest.mark.parametrize(
    ("written", "notes", "sent"),
    [
        ("Cg==", {}, "live"),
        (REAL, {"cert-manager.io/inject-ca-from": "a"}, "live"),
        (REAL, {}, REAL),
    ],
)
def test_a_bundle_is_the_injectors_unless_we_give_a_real_one(written, notes, sent):
    desired = thing("APIService", spec={"caBundle": written})
    desired["metadata"]["annotations"] = notes
    result = without_controlled_fields(
        desired, thing("APIService", spec={"caBundle": "live"}), lambda key: False
    )
    assert (result["spec"]["caBundle"], desired["spec"]["caBundle"]) == (sent, written)


def test_namespaces_and_definitions_go_first_and_webhooks_last():
    kinds = [
        "Namespace",
        "Role",
        "RoleBinding",
        "Deployment",
        "Own",
        "MutatingWebhookConfiguration",
    ]
    bodies = [thing(kind, "example.com/v1" if kind == "Own" else "v1") for kind in kinds]
    assert waves(reversed(bodies)) == [[body] for body in bodies]


def test_a_secret_is_hidden_in_a_message_in_either_spelling():
    secret = thing("Secret", data={"a": "aHVudGVyMg=="}, stringData={"b": 123456})
    said = without_secrets("hunter2, aHVudGVyMg== and 123456 are wrong", [secret])
    assert said == "(hidden), (hidden) and (hidden) are wrong"
