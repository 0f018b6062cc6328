import pytest

from kubewright.kube.addresses import free_leaked_addresses

RESERVATION = "/apis/networking.k8s.io/v1/ipaddresses/10.0.0.10"


def service(**spec):
    metadata = {"namespace": "shop", "name": "web"}
    return {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec}


@pytest.mark.parametrize("spec", [{"clusterIP": "10.0.0.10"}, {"clusterIPs": ["10.0.0.10"]}])
@pytest.mark.parametrize(
    ("namespace", "name", "freed"),
    [("shop", "web", True), ("shop", "other", False), ("other", "web", False)],
)
def test_only_its_own_reservation_is_freed(api, client, spec, namespace, name, freed):
    parent = {"group": "", "resource": "services", "namespace": namespace, "name": name}
    api.on(f"GET {RESERVATION}", {"metadata": {"uid": "u"}, "spec": {"parentRef": parent}})
    free_leaked_addresses(client, service(**spec))
    deleted = [(each.path, each.body) for each in api.sent("DELETE")]
    assert deleted == [(RESERVATION, {"preconditions": {"uid": "u"}})] * freed


@pytest.mark.parametrize("spec", [{}, {"clusterIP": ""}, {"clusterIP": 5}, {"clusterIPs": [None]}])
def test_a_service_with_no_fixed_address_costs_no_call(api, client, spec):
    free_leaked_addresses(client, service(**spec))
    assert api.requests == []
