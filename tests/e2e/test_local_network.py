"""NetworkPolicies and the daily loop, on one cluster of two nodes.

The policies' cases follow those of Kubernetes' own suite: pods a and b in the namespaces x, y and
z call each other, and the whole table of results is compared.
"""

import itertools
import json
import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import urllib3

from kubewright.clouds.local.images import _layer, write_image
from kubewright.clouds.local.node_binaries import busybox
from kubewright.events import ignore
from tests.e2e.users import command_line, eventually, manifest, pod, user_at

pytestmark = pytest.mark.binaries

PODS = [f"{namespace}/{name}" for namespace in "xyz" for name in "ab"]
SERVE = "echo up > /tmp/index.html; echo listening; httpd -p 81 -h /tmp; httpd -f -p 80 -h /tmp"
IN, OUT = {"policyTypes": ["Ingress"]}, {"policyTypes": ["Egress"]}


def pods(name):
    return {"podSelector": {"matchLabels": {"pod": name}}}


def spaces(operator, *values):
    expression = {"key": "kubernetes.io/metadata.name", "operator": operator, "values": values}
    return {"namespaceSelector": {"matchExpressions": [expression]}}


def into(*rules):
    return pods("a") | IN | {"ingress": rules}


def out_of(*rules):
    return pods("a") | OUT | {"egress": rules}


def to_xa(allowed):
    return lambda source, target, port: target != "x/a" or allowed(source, port)


def from_xa(allowed):
    return lambda source, target, port: source != "x/a" or allowed(target, port)


# The policies of namespace x, and whether a call passes.
CASES = {
    "deny all ingress": ([IN], lambda source, target, port: target[0] != "x"),
    "deny both ways": (
        [{"policyTypes": ["Ingress", "Egress"]}],
        lambda source, target, port: "x" not in source + target,
    ),
    "deny all beside allow all": ([IN, IN | {"ingress": [{}]}], lambda source, target, port: True),
    "a pod selector": ([into({"from": [pods("b")]})], to_xa(lambda source, port: source == "x/b")),
    "an empty pod selector": (
        [into({"from": [{"podSelector": {}}]})],
        to_xa(lambda source, port: source[0] == "x"),
    ),
    "a namespace selector": (
        [into({"from": [spaces("NotIn", "x", "z")]})],
        to_xa(lambda source, port: source[0] == "y"),
    ),
    "both in one peer": (
        [into({"from": [spaces("In", "y", "z") | pods("b")]})],
        to_xa(lambda source, port: source in ("y/b", "z/b")),
    ),
    "either of two peers": (
        [into({"from": [spaces("In", "y"), pods("b")]})],
        to_xa(lambda source, port: source in ("x/b", "y/a", "y/b")),
    ),
    "policies add up": (
        [into({"ports": [{"port": 81}]}), into({"from": [pods("b")]})],
        to_xa(lambda source, port: port == 81 or source == "x/b"),
    ),
    "a named port": (
        [into({"ports": [{"port": "second"}]})],
        to_xa(lambda source, port: port == 81),
    ),
    "another protocol": (
        [into({"ports": [{"port": 80, "protocol": p} for p in ("UDP", "SCTP")]})],
        to_xa(lambda source, port: False),
    ),
    "a range of ports": (
        [out_of({"ports": [{"port": 70, "endPort": 80}]})],
        from_xa(lambda target, port: port == 80),
    ),
    "egress to a named port": (
        [out_of({"to": [spaces("In", "y")], "ports": [{"port": "second"}]})],
        from_xa(lambda target, port: (target[0], port) == ("y", 81)),
    ),
    "an ipBlock with a hole": (
        [out_of({"to": [{"ipBlock": {"cidr": "0.0.0.0/0", "except": ["Y-B/32"]}}]})],
        from_xa(lambda target, port: target != "y/b"),
    ),
    "both ends must agree": (
        [out_of({"to": [pods("b")]}), pods("b") | IN],
        lambda source, target, port: source != "x/a" and target != "x/b",
    ),
}


@pytest.fixture(scope="module")
def user(tmp_path_factory):
    with user_at(tmp_path_factory.mktemp("network")) as user:
        user.kubewright("apply", "-f-", "--yes", stdin=manifest("net", workers=2))
        ports = [{"containerPort": 81, "name": "second"}]
        for namespace in "xyz":
            user.kubectl("create", "namespace", namespace)
            user.kubectl("wait", "--for=create", "serviceaccount/default", "-n", namespace)
        for index, name in enumerate(PODS):
            body = pod(name[2], SERVE, node=f"nodes-{1 + index // 3}", container={"ports": ports})
            user.create(body | {"metadata": body["metadata"] | {"namespace": name[0]}})
        for namespace in "xyz":
            user.kubectl("wait", "--for=condition=Ready", "pods", "--all", "-n", namespace)
        user.addresses = {
            name: user.get("pod", name[2], "-n", name[0])["status"]["podIP"] for name in PODS
        }
        yield user


def set_policies(user, specs):
    user.kubectl("delete", "networkpolicies", "--all", "-n=x")
    kind = {"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy"}
    for number, spec in enumerate(specs):
        spec = json.loads(json.dumps(spec).replace("Y-B", user.addresses["y/b"]))
        metadata = {"name": f"policy-{number}", "namespace": "x"}
        user.create(kind | {"metadata": metadata, "spec": {"podSelector": {}} | spec})


def passing(user, sources=PODS):
    def calls_of(source):
        script = "".join(
            f"(nc -w 1 {user.addresses[target]} {port} </dev/null && echo {target} {port}) &\n"
            for target, port in itertools.product(PODS, (80, 81))
            if target != source
        )
        said = user.kubectl("exec", "-n", source[0], source[2], "--", "sh", "-c", f"{script}wait")
        return {(source, line.split()[0], int(line.split()[1])) for line in said.splitlines()}

    with ThreadPoolExecutor(6) as pool:
        return set().union(*pool.map(calls_of, sources))


@pytest.mark.parametrize("case", CASES)
def test_a_policy_allows_exactly_what_kubernetes_specifies(user, case):
    specs, passes = CASES[case]
    set_policies(user, specs)
    calls = (each for each in itertools.product(PODS, PODS, (80, 81)) if each[0] != each[1])
    expected = {each for each in calls if passes(*each)}

    def is_as_expected():
        assert passing(user) == expected
        return True

    eventually(is_as_expected, timeout=15)


def test_a_new_pod_gets_nothing_through_even_while_the_daemon_is_down(user):
    def first_call(name):
        call = f"nc -w 2 {user.addresses['y/a']} 80 </dev/null 2>/dev/null"
        script = f"{call} && echo open || echo shut; sleep 999"
        body = pod(name, script, node="nodes-1")
        user.create(body | {"metadata": body["metadata"] | {"namespace": "x"}})
        return eventually(lambda: user.kubectl("logs", "-n=x", name, code=None))

    set_policies(user, [OUT])
    eventually(lambda: not passing(user, ["x/a"]))
    assert first_call("c") == "shut\n"
    daemons = [pid for pid in user.processes() if b"network-policy" in command_line(pid)]
    assert len(daemons) == 3
    for pid in daemons:
        os.kill(pid, signal.SIGSTOP)
    assert first_call("d") == "shut\n"
    for pid in daemons:
        os.kill(pid, signal.SIGKILL)
    assert passing(user, ["x/a"]) == set()

    dns = {"ports": [{"port": 53, "protocol": "UDP"}]}
    set_policies(user, [OUT | {"egress": [dns]}])
    lookup = (
        "exec",
        "-n=x",
        "d",
        "--",
        "nslookup",
        "-timeout=1",
        "kubernetes.default.svc.cluster.local",
    )
    eventually(lambda: user.kubectl(*lookup))
    set_policies(user, [])


def test_two_load_balancers_share_a_port_and_one_that_goes_closes_it(user):
    def ingress(namespace):
        return user.get("service", "a", "-n", namespace)["status"]["loadBalancer"].get("ingress")

    def page(address):
        return urllib3.request("GET", f"http://{address}:9000", retries=False, timeout=5).data

    ports = [
        {"name": "web", "port": 9000, "targetPort": 80},
        {"name": "udp", "port": 53, "protocol": "UDP"},
    ]
    spec = {"type": "LoadBalancer", "selector": {"pod": "a"}, "ports": ports}
    for namespace in "yz":
        metadata = {"name": "a", "namespace": namespace}
        user.create({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec})
    (first,), (second,) = (eventually(lambda each=each: ingress(each)) for each in "yz")
    assert [each.get("error") for each in first["ports"]] == [None, "kubewright/OnlyTCP"]
    assert first["ip"] != second["ip"]
    eventually(lambda: page(first["ip"]) == page(second["ip"]) == b"up\n")
    user.kubectl("delete", "service", "a", "-n=y")
    eventually(lambda: user.run("curl", "-s", f"{first['ip']}:9000", code=None).returncode == 7)
    assert page(second["ip"]) == b"up\n"


def test_a_claim_that_names_standard_is_bound(user):
    spec = {"storageClassName": "standard", "accessModes": ["ReadWriteOnce"]}
    spec["resources"] = {"requests": {"storage": "1Mi"}}
    user.create(
        {
            "apiVersion": "v1",
            "kind": "PersistentVolumeClaim",
            "metadata": {"name": "a"},
            "spec": spec,
        }
    )
    user.kubectl("wait", "--for=jsonpath={.status.phase}=Bound", "pvc/a")


def test_images_come_from_several_archives_and_from_an_engine(user):
    for name in ("one", "two", "three"):
        write_image(
            user.home / f"{name}.tar", f"{name}:1", _layer(busybox(ignore), "busybox", []), {}
        )
    # Docker's `save` writes the archive to stdout, and fails with a message for an unknown name.
    (user.home / "bin").mkdir()
    (docker := user.home / "bin/docker").write_text(
        '#!/bin/sh\n[ "$*" = "save -- three:1" ] && exec cat three.tar\n'
        "echo No such image >&2; exit 1"
    )
    docker.chmod(0o755)
    docker.with_name("podman").symlink_to("/bin/false")
    user.environment["PATH"] = f"{docker.parent}:{user.environment['PATH']}"
    user.kubewright("load", "image", "one.tar", "two.tar", "three:1")
    listed = json.loads(user.kubewright("get", "images", "-ojson").stdout)
    assert [len(each["nodes"]) for each in listed if "docker.io" in each["name"]] == [3, 3, 3]
    assert "docker says: No such image" in user.kubewright("load", "image", "four", code=1).stderr


def test_logs_can_be_followed_and_pods_logs_are_in_a_dump(user):
    with user.start("kubewright", "logs", "nodes-1", "provisioner", "-f") as process:
        assert "runs no provisioner" in process.stderr.read()
    with user.start("kubewright", "logs", "nodes-1", "containerd", "-f", "--tail=1") as process:
        process.stdout.readline()
        append = "echo a-new-line >> /var/log/kubewright/containerd.log"
        user.kubewright("shell", "nodes-1", "--", "sh", "-c", append)
        assert "a-new-line\n" in iter(process.stdout)
        process.kill()
    user.kubewright("toolbox", "dump", "--dir", "dump")
    assert (user.home / "dump/pods/y/a/main.log").read_text() == "listening\n"
    assert "v1.34.3" in user.kubewright("--name=net", "kubectl", "version", "--client").stdout


def test_emptying_the_cache_harms_no_running_cluster(user):
    cache, own = Path(user.environment["KUBEWRIGHT_CACHE"]), user.home / "cache"
    shutil.copytree(user.directories()[0] / "binaries", own, symlinks=True, copy_function=os.link)
    for entry in (*cache.glob("conda/passt-*[!k]"), *cache.glob("distribution/busybox-static")):
        shutil.copytree(entry, own / entry.relative_to(cache), symlinks=True)
    user.kubewright("stop", "cluster")
    # The cluster starts with a cache of its own in the usual place, which other tests do not see.
    script = 'mount --bind "$0" "$KUBEWRIGHT_CACHE" && kubewright start cluster'
    user.run("unshare", "--mount", "sh", "-c", script, own)
    shutil.rmtree(own)
    user.create(pod("after"))
    user.await_ready("after")
    user.assert_plan_is_empty("net")
