import json
import socket
from ipaddress import IPv4Address, IPv4Network

import pytest

from kubewright.clouds.local import addresses
from kubewright.clouds.local.home import Home
from kubewright.spec.validation.checks.local import MAX_MACHINES
from tests.spec.samples import built, manifest


def spec(text=""):
    return built(manifest(text)).cluster


def test_the_first_machine_follows_the_gateway():
    cluster = spec()
    assert str(addresses.gateway(cluster)) == "172.20.0.1/16"
    assert addresses.machine_address(cluster, 0) == "172.20.0.2"
    assert addresses.pod_range(cluster, 1) == "100.96.1.0/24"


def test_the_smallest_ranges_hold_the_most_machines_and_a_replacement():
    cluster = spec("networkCIDR: 10.8.0.0/24\npodCIDR: 10.9.0.0/16")
    slots = range(MAX_MACHINES + 1)
    machines = {IPv4Address(addresses.machine_address(cluster, slot)) for slot in slots}
    pods = {IPv4Network(addresses.pod_range(cluster, slot)) for slot in slots}
    assert len(machines) == len(pods) == len(slots)
    assert machines <= set(IPv4Network("10.8.0.0/24").hosts()) - {addresses.gateway(cluster).ip}
    assert pods <= set(IPv4Network("10.9.0.0/16").subnets(new_prefix=24))


def test_the_api_port_follows_the_name_and_avoids_what_is_taken(tmp_path, monkeypatch):
    monkeypatch.setattr(addresses, "is_free", lambda port: True)
    first = addresses.choose_api_port("demo", spec(), tmp_path)
    assert addresses.choose_api_port("demo", spec(), tmp_path / "absent") == first
    assert addresses.choose_api_port("other", spec(), tmp_path) != first

    stopped = Home(tmp_path / "stopped")
    stopped.path.mkdir()
    stopped.ports.write_text(json.dumps({first: "api"}))
    (tmp_path / "stray file").touch()
    publishing = spec(f"local: {{ports: [{{hostPort: {first + 1}, nodePort: 80}}]}}")
    monkeypatch.setattr(addresses, "is_free", lambda port: port != first + 2)
    assert addresses.choose_api_port("demo", publishing, tmp_path) == first + 3


def test_a_port_is_free_once_its_listener_is_gone():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        assert not addresses.is_free(port)
    assert addresses.is_free(port)


@pytest.mark.parametrize(("port", "field"), [("8080", "ports"), ("20001", "apiPort")])
def test_a_conflict_names_the_port_and_its_field(port, field):
    ports = addresses.desired_ports(
        spec("local: {ports: [{hostPort: 8080, nodePort: 80}]}"), "20001"
    )
    assert ports == {"8080": 80, "20001": "api"}
    conflict = addresses.port_conflict(port, ports)
    assert f"127.0.0.1:{port}" in conflict.message
    assert f"spec.local.{field}" in conflict.fix
