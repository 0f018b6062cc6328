"""The agent's decisions, with no machine. tests/boot has it at work."""

import hashlib
import json
import tarfile
from types import SimpleNamespace

import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from cryptography import x509

from kubewright.clouds.aws.agent import identity, volumes
from kubewright.clouds.aws.agent.controllers import give_credentials
from kubewright.clouds.aws.agent.platform import Ec2Platform
from kubewright.errors import KubewrightError, TemporaryError
from kubewright.node.agent import (
    downloads,
    join_client,
    join_server,
    platform,
)
from kubewright.node.agent.host import Host
from kubewright.node.agent.packages import missing_packages
from kubewright.node.config.machine import PKI, Daemon
from kubewright.node.host.machine_config import HOST_VERSIONS
from kubewright.node.init.systemd import unit
from tests.clouds.aws.account import APPLY, NAME, changes, holdings, named, tags, write
from tests.clouds.aws.policies import allows, enforce, policy_of
from tests.fakes.aws import ACCOUNT, REGION

pytestmark = pytest.mark.slow


@pytest.fixture
def on(aws, tmp_path, monkeypatch):
    """The agent of an instance. Its API knows the nodes in `joined`."""

    def agent(instance):
        boot = {"cluster_id": tags(instance)["kubewright/cluster-id"], "store_region": REGION}
        (tmp_path / "boot").write_text(json.dumps(boot | {"store": f"s3://state/team/{NAME}"}))
        monkeypatch.setattr(platform, "BOOT_SETTINGS", tmp_path / "boot")
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "agent")
        made = Host(Ec2Platform())
        made.platform.document = {
            "instanceId": instance["InstanceId"],
            "privateIp": instance["PrivateIpAddress"],
            "availabilityZone": instance["Placement"]["AvailabilityZone"],
            "region": REGION,
            "accountId": ACCOUNT,
        }
        made.joined = set()
        made.api = lambda: SimpleNamespace(get=lambda path: path.rpartition("/")[2] in made.joined)
        return made

    return agent


def proof(aws, server, role, session, *, bound=True):
    arn = f"arn:aws:iam::{ACCOUNT}:role/{role}.{NAME}"
    keys = aws.client("sts").assume_role(RoleArn=arn, RoleSessionName=session)["Credentials"]
    headers = identity.FORM | (
        {identity.CLUSTER_HEADER: server.platform.cluster_id} if bound else {}
    )
    request = AWSRequest("POST", f"{aws.url}/", headers, identity.WHO_AM_I)
    signer = Credentials(keys["AccessKeyId"], keys["SecretAccessKey"], keys["SessionToken"])
    SigV4Auth(signer, "sts", REGION).add_auth(request)
    return dict(request.headers)


def test_a_worker_gets_certificates_for_its_own_instance_only(aws, kw, on):
    write(jump={"role": "Bastion"})
    kw(APPLY)
    main, worker, jump = (
        named(aws, "Instances", f"{n}.{NAME}") for n in ("main.masters", "nodes", "jump")
    )
    server, name, address = on(main), worker["InstanceId"], worker["PrivateIpAddress"]
    files = join_server.admit(server, proof(aws, server, "nodes", name), address, None)["files"]
    assert {path.removeprefix(PKI).partition(".")[0] for path in files} == {
        "/ca",
        "/kubelet",
        "/kubelet-server",
        "/kube-proxy",
    }
    assert f"{PKI}/ca.key" not in files
    subject = x509.load_pem_x509_certificate(files[f"{PKI}/kubelet.crt"].encode()).subject
    assert subject.rfc4514_string() == f"CN=system:node:{name},O=system:nodes"

    def refusal(role, instance, *, origin=None, known_as=None, **how):
        given = proof(aws, server, role, instance["InstanceId"], **how)
        with pytest.raises(KubewrightError) as caught:
            join_server.admit(server, given, origin or instance["PrivateIpAddress"], known_as)
        return caught.value.message

    assert "is not a worker at" in refusal("nodes", worker, origin="172.20.9.9")
    assert "is not a worker at" in refusal("masters", main)
    assert "is not a worker" in refusal("bastions", jump)
    assert "is not the role of" in refusal("bastions", worker)
    assert "not made for this cluster" in refusal("nodes", worker, bound=False)
    assert "not an instance of this cluster" in refusal("nodes", worker | {"InstanceId": "i-0123"})
    server.joined.add(name)
    assert "has joined already" in refusal("nodes", worker)
    assert "has joined already" in refusal("nodes", worker, known_as="system:node:i-0123")
    assert join_server.admit(
        server, proof(aws, server, "nodes", name), address, f"system:node:{name}"
    )


def test_a_kubelet_is_never_newer_than_the_oldest_api_server(aws, kw, on):
    write({"kubernetesVersion": "1.33.1"}, nodes={"minSize": 0})
    kw(APPLY)
    write({"kubernetesVersion": "1.34.2"})
    kw(APPLY)
    server, worker = (
        on(named(aws, "Instances", f"main.masters.{NAME}")),
        named(aws, "Instances", f"nodes.{NAME}"),
    )
    assert "replace Machines nodes" not in changes(kw)
    given = proof(aws, server, "nodes", worker["InstanceId"])
    config = join_server.admit(server, given, worker["PrivateIpAddress"], None)["config"]
    assert json.loads(config)["versions"]["kubernetes"] == "1.33.1"
    (reason,) = changes(kw)["replace Machines nodes"]["differences"]
    assert reason == {"field": "kubernetes version", "old": "1.33.1", "new": "1.34.2"}


def test_a_workers_role_is_denied_the_keys_and_the_backups(aws, kw):
    write({"networking": {"amazonvpc": {}}, "iam": {"allowContainerRegistry": True}})
    kw(APPLY)
    stored = [*holdings(aws)["Files"], f"team/{NAME}/backups/a/b/main.0.gz"]
    worker, control_plane = policy_of(aws, f"nodes.{NAME}"), policy_of(aws, f"masters.{NAME}")
    readable = {path.split("/")[2] for path in stored if allows(worker, f"s3:GET /state/{path}")}
    assert readable == {"agent", "authority.crt", "control-plane.json"}
    assert not allows(worker, "s3:GET /state")
    assert not any(allows(worker, f"s3:PUT /state/{path}") for path in stored)
    keys = f"/state/team/{NAME}/keys/keyring.json"
    assert allows(control_plane, f"s3:GET {keys}")
    assert not allows(control_plane, f"s3:PUT {keys}")
    assert not allows(control_plane, f"s3:GET {keys.replace(NAME, 'other')}")


def test_instances_of_one_group_each_take_a_member_of_their_own(aws, kw, on, monkeypatch):
    write(main={"minSize": 3})
    kw(APPLY)
    monkeypatch.setattr(volumes, "_mount", lambda disk, directory: None)
    monkeypatch.setitem(volumes._DEVICES, "main", "/dev/null")
    taken = []
    for instance in holdings(aws)["Instances"]:
        if tags(instance)["kops.k8s.io/instancegroup"] == "main":
            with pytest.raises(TemporaryError, match="is being attached"):
                on(instance).platform.mount_etcd_disks(["main"])
            taken.append(on(instance).platform.mount_etcd_disks(["main"]))
    assert sorted(taken) == ["main-1", "main-2", "main-3"]


def test_a_worker_that_starts_before_the_api_waits_and_is_not_denied(aws, kw, on):
    write()
    kw(APPLY)
    denied = enforce(aws, {"agent": f"nodes.{NAME}"})
    worker = on(named(aws, "Instances", f"nodes.{NAME}"))
    with pytest.raises(TemporaryError, match="no API server is ready yet"):
        join_client.join(worker)
    assert denied == []
    with pytest.raises(KubewrightError, match="AccessDenied"):
        worker.stored("agent/missing")


@pytest.mark.parametrize(
    ("manager", "packages"),
    [("apt-get", ["iptables", "nftables"]), ("dnf", ["iptables-nft", "nftables"])],
)
def test_only_the_commands_that_an_image_lacks_are_installed(
    tmp_path, monkeypatch, manager, packages
):
    monkeypatch.setenv("PATH", str(tmp_path))
    (tmp_path / manager).touch(0o755)
    assert missing_packages(["iptables", "nft"]) == packages
    (tmp_path / "iptables").touch(0o755)
    assert missing_packages(["iptables"]) == []


def test_an_old_c_library_gets_the_static_containerd():
    versions = HOST_VERSIONS | {"kubernetes": "1.34.3"}
    urls = [each.url for each in downloads.downloads_for(versions, False, "arm64", old_glibc=True)]
    (url,) = (each for each in urls if "containerd" in each)
    assert url.endswith(f"/containerd-static-{HOST_VERSIONS['containerd']}-linux-arm64.tar.gz")


def test_a_program_with_the_wrong_checksum_is_not_installed(tmp_path):
    with tarfile.open(tmp_path / "tool.tgz", "w:gz") as archive:
        archive.add(__file__, "../../bin/tool")
    digest = hashlib.sha256((tmp_path / "tool.tgz").read_bytes()).hexdigest()
    release = downloads.Download(
        "https://a.example/tool.tgz",
        "https://a.example/SUMS",
        members=("tool",),
        directory=str(tmp_path / "bin"),
    )
    (tmp_path / "SUMS").write_text(f"{digest}  other-tool.tgz\n{'0' * 64}  tool.tgz\n")
    with pytest.raises(KubewrightError, match="not the published 000"):
        downloads.install(release, tmp_path.as_uri(), tmp_path / "done")
    assert list((tmp_path / "bin").iterdir()) == []
    (tmp_path / "SUMS").write_text(f"-----BEGIN PGP SIGNED MESSAGE-----\n\n{digest} *tool.tgz\n")
    downloads.install(release, tmp_path.as_uri(), tmp_path / "done")
    assert [path.name for path in (tmp_path / "bin").iterdir()] == ["tool"]


def test_a_flag_stays_text_in_a_unit():
    text = unit(
        Daemon("a", ["/bin/a", '--b=$HOME 100% "c"\nUser=d'], templates=["${name}"]), {"name": "e"}
    )
    assert '\nExecStart="/bin/a" "--b=$$HOME 100%% \\"c\\"\\nUser=d" "e"\n' in text


@pytest.mark.parametrize("role", ["", "arn:aws:iam::1:role/a"])
def test_a_controller_is_fitted_to_its_role(role):
    pod = {"containers": [{"env": [{"name": "AWS_REGION", "valueFrom": {}}]}], "volumes": None}
    workload = {
        "kind": "Deployment",
        "metadata": {"name": "a"},
        "spec": {"template": {"spec": pod}},
    }
    give_credentials([workload], {"controller": "a", "role": role}, REGION)
    variables = {each["name"]: each["value"] for each in pod["containers"][0]["env"]}
    assert (variables["AWS_REGION"], variables.get("AWS_ROLE_ARN", "")) == (REGION, role)
    assert (bool(pod["volumes"]), "hostNetwork" in pod) == (bool(role), not role)
    with pytest.raises(KubewrightError, match="has no workload b"):
        give_credentials([workload], {"controller": "b", "role": role}, REGION)
