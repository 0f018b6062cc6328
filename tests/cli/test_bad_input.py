"""Each refusal exits 1, says why on stderr and writes nothing, which `refuses` checks."""

import re
from pathlib import Path

import pytest

from tests.spec.samples import document, group, manifest

WORKERS = group("nodes", "role: Node")
NO_CONTROL = document("Cluster", "demo", "cloudProvider: local") + f"---\n{WORKERS}"
SUBNETS = "subnets: [{name: east}, {name: west}]"
LAUGHS = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(30))

# The manifest, the line at fault, what follows its position, and words of the fix.
MANIFESTS = {
    "typo": (manifest("kubelet: {maxPod: 5}"), 7, "spec.kubelet.maxPod: is not", "mean maxPods?"),
    "repeated key": (manifest(nodes="role: Node"), 21, "spec.role: is repeated", "Keep one"),
    "repeated group": (manifest(more=[WORKERS]), 25, "metadata.name: is defined again", "Rename"),
    "path": (manifest(name="../../etc"), 4, "metadata.name: .* is a path", "Use "),
    "sizes": (manifest(nodes="minSize: 3\nmaxSize: 2"), 21, "spec.minSize: .*maxSize", "maxSize"),
    "no control plane": (NO_CONTROL, 1, "no control plane", "role: ControlPlane"),
    "even etcd": (manifest(control="minSize: 2"), 14, "spec.minSize: .*even", "1, 3 or 5"),
    "version": (
        manifest("kubernetesVersion: 1.30"),
        7,
        "spec.kubernetesVersion: Kubernetes '1.30' is not supported",
        "1.32.3, 1.33.4, 1.34.3",
    ),
    "subnet": (manifest(SUBNETS, nodes="subnets: [north]"), 22, r"spec.subnets\[0\]", "east, west"),
    "subnet's id": (
        manifest(SUBNETS, nodes="subnets: [subnet-0a1b2c3d]"),
        22,
        r"spec.subnets\[0\]",
        "east, west",
    ),
    "the cloud's own rule": (
        manifest("fileAssets: [{path: /proc/a, content: b}]"),
        7,
        r"spec.fileAssets\[0\].path: /proc",
        "another path",
    ),
    "syntax": ("a:\n\tb: 1\n", 2, "not valid YAML", "spaces, not tabs"),
    "size": ("#" * (4 * 2**20 + 1), None, "4 MiB", "Split"),
    "nesting": ("[" * 65 + "]" * 65, 1, "64 levels", ""),
    "aliases": (LAUGHS, 6, "100,000 values", ""),
}


@pytest.mark.parametrize("command", ["apply", "create", "replace --force"])
@pytest.mark.parametrize(("text", "line", "fault", "fix"), MANIFESTS.values(), ids=MANIFESTS)
def test_a_bad_manifest(kw, command, text, line, fault, fix):
    Path("c.yaml").write_text(text)
    first, second = kw.refuses(f"{command} -f c.yaml").splitlines()
    assert re.match(f"Error: c.yaml{f':{line}' if line else ''}: .*{fault}", first)
    assert second.strip()
    assert fix in second


def test_a_mistyped_key_leaves_the_stored_spec_alone(kw, demo):
    Path("c.yaml").write_text(manifest("sshAcess: [192.0.2.0/24]"))
    said = kw.refuses("replace -f c.yaml")
    assert "c.yaml:7: Cluster demo: spec.sshAcess" in said
    assert "Did you mean sshAccess?" in said


@pytest.mark.parametrize("command", ["apply", "create", "replace --force"])
def test_all_problems_come_at_once(kw, command):
    Path("a.yaml").write_text(manifest("kubernetesVersion: 1.30\npodCidr: x", control="minSize: 2"))
    error = kw.refuses(f"{command} -f a.yaml -f -", group("more", "role: Node", "taints: 1"))
    assert error.startswith("Error: 4 problems\n")
    places = re.findall(r"^(\S+:\d+):", error, re.M)
    assert places == ["a.yaml:7", "a.yaml:8", "a.yaml:16", "<stdin>:7"]


NEW = "create cluster new --cloud local"
LINES = {
    "get clusters --state my-bucket": "Did you mean s3://my-bucket?",
    "get clusters --state ./state": "Did you mean file:///",
    "get clusters --state ftp://a": "ftp://, which is not supported",
    "get clusters --state ''": "--state is empty",
    "get clusters --state file://a --state file://b": "More than one state store",
    "get all ''": "name is empty",
    "get all demo --name other": "More than one cluster is named: demo, other",
    "get all ../demo": "is a path",
    "get all": "No cluster is named",
    "get all dem": "Clusters there: demo",
    "get ig nodez --name demo": "Its groups: control, nodes",
    "get clusters -o xml": "'yaml'",
    "get clustres": "Did you mean `kubewright get clusters`",
    "create": "Give -f",
    "create -f c.yaml cluster --cloud local": "cannot be used together",
    "create -f missing.yaml": "missing.yaml: cannot be read",
    "create -f -": "<stdin>: holds no documents",
    "create cluster new": "--cloud",
    "create cluster ../new --cloud local": "is a path",
    "create cluster new --cloud locl": "Did you mean local?",
    f"{NEW} --node-size t3.large": "--node-size: only for --cloud aws",
    f"{NEW} --target terraform": "has no Terraform code",
    f"{NEW} --out here": "only for --target terraform",
    f"{NEW} --control-plane-count 2": "even number",
    f"{NEW} --node-count -1": "--node-count",
    f"{NEW} --node-count many": "--node-count",
    f"{NEW} --kubernetes-version 1.30": "1.32.3, 1.33.4, 1.34.3",
    f"{NEW} --zones a,a": "another subnet",
    f"{NEW} --cloud-labels a": "not KEY=VALUE",
    f"{NEW} --cloud-labels a=1,a=2": "a is given twice",
    f"{NEW} --ssh-public-key ~nobody-here/key": "No such file",
    f"{NEW} --ssh-public-key c.yaml": "publicKey",
    f"{NEW} --set spec.kubelet.maxPod=1 --network-cidr x": "2 problems",
    f"{NEW} --set metadata.name=other": "other",
    f"{NEW} --dry-run --set spec.fileAssets=x": "fileAssets",
    f"{NEW} -o yaml": "only for --dry-run",
    "create ig nodes --name demo": "already exists",
    "create ig more --name demo --role Nod": "mean Node?",
    "create ig more --name demo --subnet east": "east",
    "create ig more --name demo --role ControlPlane": "even number",
    "edit cluster demo --set spec.podCIDR": "=",
    "edit cluster demo --set metadata.name=other": "name",
    "edit ig nodes --name demo --set spec.minSize=x --set spec.maxSiz=1": "2 problems",
    "apply": "--filename",
    "apply -f c.yaml --name other": "names the cluster demo, but the command names other",
    "apply -f c.yaml --admin --user sso": "--admin and --user cannot be used together",
    "delete cluster new": "There is no cluster new",
    "delete ig nodez --name demo": "Its groups: control, nodes",
    "delete ig control --name demo --yes": "no control plane",
    "validate cluster demo --wait 10": "like 30s, 10m or 1h30m",
    "validate cluster demo --wait 9999999h": "too long",
    "validate cluster demo --interval 0": "longer than 0",
    "validate cluster demo": "has not been built",
    "logs nodes-1 kubelet --name demo": "has not been built",
    "load image missing.tar --name demo": "missing.tar",
    "completion csh": "'bash'",
}


@pytest.mark.parametrize(("line", "words"), LINES.items(), ids=LINES)
@pytest.mark.slow
def test_a_bad_command_line(kw, demo, line, words):
    assert words in kw.refuses(line)


@pytest.mark.parametrize("line", ["create -f c.yaml", "create cluster demo --cloud local"])
def test_a_cluster_that_exists_is_named_with_its_place(kw, demo, line):
    assert f"metadata.name: already exists at {demo.url}\n  Change it with" in kw.refuses(line)


def test_a_character_that_does_not_show_is_spelled_out(kw):
    assert r"max\u200bPods" in kw.refuses("apply -f -", manifest("kubelet: {max\u200bPods: 1}"))


@pytest.mark.parametrize("line", ["apply -f -", "create -f -"])
def test_no_workers_is_no_warning_where_the_control_plane_will_run_pods(kw, line):
    result = kw.run(line, manifest(nodes="minSize: 0"))
    assert (result.code, "no workers" in result.err) == (0, False)


@pytest.mark.parametrize(
    "service",
    [
        "{helm: {chart: a, version: '1', repository: 'https://me:s3cret@charts.example'}}",
        pytest.param("{kustomize: 'https://s3cret@127.0.0.1:1/a/b'}", marks=pytest.mark.binaries),
    ],
)
def test_a_refusal_does_not_repeat_the_login_in_a_url(kw, service):
    said = kw.refuses("apply -f -", manifest(f"services: {{a: {service}}}"))
    assert "(hidden)@" in said
    assert "s3cret" not in said
