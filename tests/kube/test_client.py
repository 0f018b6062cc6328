import json
import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path
from types import SimpleNamespace

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

import kubewright
from kubewright.clock import wait_until
from kubewright.errors import KubewrightError, TemporaryError
from kubewright.kube.client import ApiBusy, ApiError
from kubewright.pki.certificates import new_ca
from tests.fakes.clock import FakeClock

PODS = "/api/v1/pods"
COLD = (429, {"message": "storage is (re)initializing"}, ("Retry-After", "1"))


def page(*items, **metadata):
    return {"items": list(items), "metadata": {"resourceVersion": "7", **metadata}}


def served(name, kind, namespaced):
    return {"name": name, "kind": kind, "namespaced": namespaced}


def with_retries(call):
    wait_until(lambda: call() and None, goal="the call", timeout=5, clock=FakeClock())


def test_a_list_follows_every_page_with_its_selector(api, client):
    api.on(f"GET {PODS}", page(1, 2, **{"continue": "a+b="}), page(**{"continue": "c"}), page(3))
    assert client.find(PODS, labelSelector="app in (a,b)") == [1, 2, 3]
    assert [each.query.get("continue") for each in api.requests] == [None, "a+b=", "c"]
    assert {each.query["labelSelector"] for each in api.requests} == {"app in (a,b)"}


def test_a_list_starts_again_when_its_continue_token_has_expired(api, client):
    api.on(f"GET {PODS}", page(1, **{"continue": "a"}), (410, {}), page(1, 2))
    assert client.find(PODS, labelSelector="app") == [1, 2]
    assert api.requests[-1].query == {"labelSelector": "app"}


def test_a_request_is_repeated_after_the_time_that_the_server_names(api, client):
    api.on(f"GET {PODS}", COLD, (503, "", ("Retry-After", "5")), page(1))
    assert client.find(PODS) == [1]
    assert api.clock.elapsed == 6


@pytest.mark.parametrize(
    ("seconds", "requests", "waited"), [("1", 11, 10), ("25", 3, 50), ("3600", 1, 0), ("x", 1, 0)]
)
def test_a_server_that_stays_busy_is_given_up_on(api, client, seconds, requests, waited):
    api.on(f"GET {PODS}", (429, {"message": "slow down"}, ("Retry-After", seconds)))
    with pytest.raises(ApiBusy, match="slow down"):
        client.find(PODS)
    assert (len(api.requests), api.clock.elapsed) == (requests, waited)


def test_a_refused_eviction_is_not_repeated(api, client):
    api.on(f"POST {PODS}/web/eviction", COLD)
    with pytest.raises(ApiBusy):
        client.create(f"{PODS}/web/eviction", {})
    assert len(api.requests) == 1


def test_a_ca_without_key_identifiers_is_trusted_with_python_3_13s_defaults(
    api, tmp_path, monkeypatch
):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)

    def signed(subject, extension):
        issuer, own = (x509.Name.from_rfc4514_string(f"CN={name}") for name in ("ca", subject))
        life = (now - timedelta(hours=1), now + timedelta(hours=1))
        draft = x509.CertificateBuilder(issuer, own, key.public_key(), 1, *life)
        return draft.add_extension(extension, True).sign(key, SHA256()).public_bytes(Encoding.PEM)

    names = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
    private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    (tmp_path / "old.pem").write_bytes(signed("api", names) + private)
    api.socket.context.load_cert_chain(tmp_path / "old.pem")
    default = ssl.create_default_context

    def strict(*arguments, **named):
        context = default(*arguments, **named)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", strict)
    api.on("GET /thing", {"found": True})
    ca = SimpleNamespace(certificate=signed("ca", x509.BasicConstraints(True, 0)).decode())
    assert api.client(ca).get("/thing") == {"found": True}


def test_only_the_client_makes_a_tls_context_with_pythons_defaults():
    sources = Path(kubewright.__file__).parent.rglob("*.py")
    makers = [each.name for each in sources if "create_default_context" in each.read_text()]
    assert makers == ["client.py"]


def test_what_is_absent_reads_as_none_and_counts_as_deleted(api, client):
    assert client.get("/gone") is None
    client.delete("/gone")
    assert len(api.sent("DELETE")) == 1


@pytest.mark.parametrize("verb", ["get", "delete", "find"])
@pytest.mark.parametrize(
    ("code", "body", "message", "temporary"),
    [
        (401, "", "the API answered 401 Unauthorized", False),
        (403, {"message": "not yours"}, "not yours", False),
        (409, {"message": "stale"}, "stale", True),
        (429, {"message": "slow down"}, "slow down", True),
        (502, "<html>", "the API answered 502 Bad Gateway", True),
    ],
)
def test_a_refusal_keeps_its_code_and_words(api, client, verb, code, body, message, temporary):
    api.on("GET /thing", (code, body))
    api.on("DELETE /thing", (code, body))
    with pytest.raises(ApiError) as caught:
        getattr(client, verb)("/thing")
    error = caught.value
    assert (error.code, error.message) == (code, message)
    assert isinstance(error, TemporaryError) == temporary
    assert len(api.requests) == 1


def test_a_wait_retries_temporary_failures_and_no_others(api, client):
    api.on("POST /thing", None, (503, ""), (429, {}), {"made": True})
    with_retries(lambda: client.create("/thing", {}))
    assert len(api.requests) == 4

    api.on("POST /thing", (422, {"message": "invalid"}))
    with pytest.raises(ApiError, match="invalid"):
        with_retries(lambda: client.create("/thing", {}))
    assert len(api.requests) == 5


def test_a_server_that_hangs_up_is_named_and_not_asked_again(api, client):
    api.on("GET /thing", None)
    with pytest.raises(TemporaryError, match=f"{client.server} does not answer"):
        client.get("/thing")
    assert len(api.requests) == 1


def test_another_clusters_server_is_refused_for_good(api):
    stranger = api.client(trusted=new_ca("other", datetime.now(UTC)))
    with pytest.raises(KubewrightError, match="no valid certificate of this cluster") as caught:
        stranger.get("/thing")
    assert not isinstance(caught.value, TemporaryError)
    assert api.requests == []


@pytest.mark.parametrize(
    ("version", "kind", "metadata", "path"),
    [
        ("v1", "Pod", {"name": "a"}, "/api/v1/namespaces/default/pods/a"),
        ("v1", "Pod", {"name": "a", "namespace": "n"}, "/api/v1/namespaces/n/pods/a"),
        ("x.io/v1", "Role", {"name": "system:a?b"}, "/apis/x.io/v1/roles/system:a%3Fb"),
    ],
)
def test_apply_discovers_a_kinds_path_once(api, client, version, kind, metadata, path):
    pods = [served("pods", "Pod", True), served("pods/status", "Pod", True)]
    api.on("GET /api/v1", {"resources": pods})
    api.on("GET /apis/x.io/v1", {"resources": [served("roles", "Role", False)]})
    api.on(f"PATCH {path}", {})
    body = {"apiVersion": version, "kind": kind, "metadata": metadata}
    client.apply(body)
    client.apply(body)
    assert len(api.sent("GET")) == 1
    request = api.sent("PATCH")[-1]
    assert (request.body, request.form) == (body, "application/apply-patch+yaml")
    assert request.query == {"fieldManager": "kubewright", "force": "true"}


def test_a_kind_that_is_not_served_is_named_and_looked_up_again(api, client):
    body = {"apiVersion": "x.io/v1", "kind": "Role", "metadata": {"name": "a"}}
    api.on("GET /apis/x.io/v1", (404, ""), {"resources": [served("roles", "Role", False)]})
    with pytest.raises(ApiError, match=r"serves no Role in x\.io/v1"):
        client.path_of(body)
    assert client.path_of(body) == "/apis/x.io/v1/roles/a"


def test_following_gives_what_exists_and_then_what_changes(api, client):
    kinds = ("ADDED", "DELETED", "MODIFIED", "ERROR")
    events = "".join(json.dumps({"type": kind, "object": kind}) + "\n" for kind in kinds)
    api.on(f"GET {PODS}", page("listed"), events)
    assert list(client.follow(PODS)) == ["listed", "ADDED", "MODIFIED"]
    assert api.requests[-1].query["resourceVersion"] == "7"
