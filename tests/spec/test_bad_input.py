import pytest

from tests.spec.samples import built, document, etcd, group, manifest, problems

CLUSTER = document("Cluster", "demo", "cloudProvider: local")
WORKERS = group("nodes", "role: Node")
GOOD = manifest()


def api(settings):
    return manifest(f"kubeAPIServer: {{{settings}}}")


def assets(*entries):
    return "fileAssets:" + "".join(f"\n- {{content: x, {entry}}}" for entry in entries)


def etcd_of(*clusters, **more):
    return manifest("etcdClusters:" + "".join(clusters), **more)


def ports(*host_ports):
    entries = ", ".join(f"{{hostPort: {port}, nodePort: 80}}" for port in host_ports)
    return manifest(f"local: {{apiPort: 6443, ports: [{entries}]}}")


# Each has exactly one fault: (manifest, the end of its field, words of its message or fix).
FAULTS = {
    "typo": (manifest("kubernetesVerison: 1.34"), "kubernetesVerison", "mean kubernetesVersion?"),
    "typo of unsupported": (manifest("containerd: {gvisr: {}}"), "gvisr", "gvisor? That is a kOps"),
    "typo of required": (GOOD.replace("role: Control", "rol: Control"), "rol", "mean role?"),
    "typo of spec": (GOOD.replace("spec:", "spce:", 1), "spce", "mean spec?"),
    "snake case": (manifest(nodes="min_size: 1"), "min_size", "mean minSize?"),
    "indentation": (manifest("maxPods: 5"), "spec.maxPods", "belongs under kubelet"),
    "unsupported": (manifest("containerd: {nri: {}}"), "nri", "not supported yet"),
    "refused": (
        manifest("kubelet: {taints: ['a:NoSchedule']}"),
        "taints",
        "InstanceGroup's spec.taints",
    ),
    "repeated key": (manifest(nodes="role: Node"), "spec.role", "repeated, after line 20"),
    "repeated group": (manifest(more=[WORKERS]), "metadata.name", "again, after c.yaml:15"),
    "two clusters": (manifest(more=[CLUSTER]), "", "second Cluster"),
    "no cluster": (WORKERS, "", "no Cluster"),
    "kind": (GOOD.replace("InstanceGroup", "InstanceGrop", 1), "kind", "mean InstanceGroup?"),
    "api version": (GOOD.replace("kubewright/v1", "v1", 1), "apiVersion", "kubewright/v1"),
    "name is a path": (manifest(name="../etc"), "metadata.name", "is a path"),
    "group's name": (GOOD.replace("name: nodes", "name: Big_Ones"), "name", "lower-case"),
    "group's long name": (GOOD.replace("name: nodes", "name: " + "n" * 58), "name", "at most 57"),
    "other cluster": (
        GOOD.replace("name: nodes", "name: nodes\n  labels: {kops.k8s.io/cluster: prod}"),
        "kops.k8s.io/cluster",
        "but this is demo",
    ),
    "kOps' cloud": (manifest(cloud="gce"), "cloudProvider", "not a known cloud"),
    "unknown cloud": (manifest(cloud="locl"), "cloudProvider", "Did you mean local?"),
    "no cloud": (manifest(cloud=""), "cloudProvider", "is required"),
    "version": (manifest("kubernetesVersion: 1.30"), "Version", "'1.30' is not supported"),
    "version's list": (manifest("kubernetesVersion: 1.9.0"), "Version", "1.32.3, 1.33.4, 1.34.3"),
    "lost zero": (manifest("kubernetesVersion: 1.3"), "Version", '"1.30"'),
    "min over max": (manifest(nodes="minSize: 3\nmaxSize: 2"), "minSize", "more than maxSize"),
    "negative": (manifest(nodes="minSize: -1"), "minSize", "0 or more"),
    "fraction": (manifest(control="minSize: 1.5"), "minSize", "whole number"),
    "boolean size": (manifest(nodes="minSize: true"), "minSize", "whole number"),
    "octal size": (manifest(nodes="minSize: 010"), "minSize", "leading zero"),
    "numeric boolean": (manifest("deletionProtection: 1"), "Protection", "true or false"),
    "too many": (manifest(nodes="maxSize: 200"), "maxSize", "at most 200"),
    "no control plane": (f"{CLUSTER}---\n{WORKERS}", "", "no control plane"),
    "even control plane": (manifest(control="minSize: 2"), "minSize", "even number of etcd"),
    "large control plane": (manifest(control="maxSize: 7"), "maxSize", "1, 3 or 5"),
    "elastic control plane": (manifest(control="minSize: 1\nmaxSize: 3"), "maxSize", "the same"),
    "role": (GOOD.replace("ControlPlane", "ControlPlan"), "role", "mean ControlPlane?"),
    "bastion": (manifest(more=[group("b", "role: Bastion")]), "role", "has no bastions"),
    "API server": (manifest(more=[group("b", "role: APIServer")]), "role", "runs no API server"),
    "of another cloud": (
        manifest("sshAccess: []"),
        "sshAccess",
        "cannot be set on the local cloud",
    ),
    "even etcd": (etcd_of(etcd("control", "control")), "etcdMembers", "an even number"),
    "no main etcd": (etcd_of(etcd("control", name="events")), "etcdClusters", "named main"),
    "etcd twice": (etcd_of(etcd("control"), etcd("control")), "[1].name", "another etcd"),
    "etcd on workers": (etcd_of(etcd("nodes")), "instanceGroup", "not a control-plane group"),
    "etcd's group": (etcd_of(etcd("contrl")), "instanceGroup", "Use control."),
    "etcd's count": (etcd_of(etcd("control"), control="minSize: 3"), "Members", "size is 3"),
    "etcd's members differ": (
        etcd_of(etcd("control"), etcd("control", name="events").replace("m0", "z")),
        "[1].etcdMembers",
        "same members",
    ),
    "unknown subnet": (
        manifest("subnets: [{name: east}, {name: west}]", nodes="subnets: [north]"),
        "subnets[0]",
        "east, west",
    ),
    "subnet twice": (manifest("subnets: [{name: a}, {name: a}]"), "[1].name", "another subnet"),
    "subnet's range": (manifest("subnets: [{name: a, cidr: 10.1.0.0/24}]"), "cidr", "local"),
    "no CIDR": (manifest("podCIDR: lots"), "podCIDR", "is not a CIDR"),
    "host bits": (manifest("podCIDR: 10.1.2.3/16"), "podCIDR", "Write 10.1.0.0/16"),
    "IPv6": (manifest("podCIDR: fd00::/8"), "podCIDR", "IPv6"),
    "small network": (manifest("networkCIDR: 10.1.0.0/25"), "networkCIDR", "/24"),
    "small pod CIDR": (manifest("podCIDR: 10.1.0.0/17"), "podCIDR", "/16"),
    "large service range": (manifest("serviceClusterIPRange: 10.32.0.0/11"), "Range", "/12"),
    "overlap": (manifest("networkCIDR: 100.96.0.0/16"), "networkCIDR", "overlaps podCIDR"),
    "egress link": (manifest("podCIDR: 10.0.0.0/16"), "podCIDR", "10.0.2.0/24"),
    "loopback": (manifest("podCIDR: 127.0.0.0/16"), "podCIDR", "loopback"),
    "SAN": (manifest("additionalSans: ['https://a']"), "Sans[0]", "no scheme"),
    "low port": (ports(80), "hostPort", "1024 or more"),
    "port twice": (ports(8080, 8080), "[1].hostPort", "earlier entry"),
    "API's port": (ports(6443), "hostPort", "apiPort"),
    "label's key": (manifest(nodes="nodeLabels: {a b: c}"), "nodeLabels.a b", "not a valid key"),
    "label's null": (manifest(nodes="nodeLabels: {a: }"), "nodeLabels.a", 'write ""'),
    "labels as a list": (manifest(nodes="nodeLabels: [a=b]"), "nodeLabels", "must be a map"),
    "taint": (manifest(nodes="taints: [a=b]"), "taints[0]", "key=value:Effect"),
    "taint's effect": (manifest(nodes="taints: ['a:noschedule']"), "[0]", "mean NoSchedule?"),
    "taint twice": (manifest(nodes="taints: ['a:NoExecute', 'a=b:NoExecute']"), "[1]", "earlier"),
    "relative path": (manifest(assets("path: a")), "path", "absolute"),
    "dotted path": (manifest(assets("path: /a/../b")), "path", "Write /b"),
    "mode": (manifest(assets("path: /a, mode: 999")), "mode", "octal"),
    "base64": (manifest(assets("path: /a, isBase64: true")), "content", "not base64"),
    "one path twice": (manifest(assets("path: /a", "path: /a")), "[1].path", "same nodes"),
    "file as directory": (
        manifest(assets("path: /a"), nodes=assets("path: /a/b")),
        "path",
        "directory",
    ),
    "duration": (api("eventTTL: 1d"), "eventTTL", "not a duration"),
    "feature gate": (api("featureGates: {A: maybe}"), "featureGates.A", "true or false"),
    "authorizers": (api("authorizationMode: RBAC"), "Mode", "Node and RBAC"),
    "webhook": (api("authorizationMode: 'Node,Webhook,RBAC'"), "Mode", "go together"),
    "port range": (api("serviceNodePortRange: 9-1"), "Range", "30000-32767"),
    "plugin": (api("enableAdmissionPlugins: [A], disableAdmissionPlugins: [A]"), "[0]", "also"),
    "half of OIDC": (api("oidcIssuerURL: 'https://a'"), "oidcClientID", "is required"),
    "OIDC CA": (
        api("oidcIssuerURL: 'https://a', oidcClientID: a, oidcCAFile: /ca"),
        "oidcCAFile",
        "fileAssets",
    ),
    "always allow": (manifest("authorization: {alwaysAllow: {}}"), "alwaysAllow", "rbac"),
    "anonymous kubelet": (manifest("kubelet: {anonymousAuth: true}"), "Auth", "Set it to false"),
    "ipvs": (manifest("kubeProxy: {proxyMode: ipvs}"), "proxyMode", "iptables, nftables"),
    "conntrack": (manifest("kubeProxy: {conntrackMaxPerCore: 9}"), "PerCore", "must be 0"),
    "no election": (
        manifest("kubeScheduler: {leaderElection: {leaderElect: false}}", control="minSize: 3"),
        "leaderElect",
        "3 copies",
    ),
    "public key": (
        manifest(more=[document("SSHCredential", "a", "publicKey: ssh-rsa AAAA")]),
        "publicKey",
        "not an OpenSSH public key",
    ),
}


@pytest.mark.parametrize(("text", "field", "words"), FAULTS.values(), ids=FAULTS)
def test_one_fault_gives_one_problem_with_a_position_and_a_fix(text, field, words):
    [problem] = problems(text)
    assert problem.field.endswith(field)
    assert words in str(problem)
    assert problem.file == "c.yaml"
    assert problem.fix
    assert problem.line or "no Cluster" in problem.message


def test_faults_of_every_sort_come_together_in_the_order_of_the_file():
    text = manifest(
        "kubelet:\n  maxPod: 5\n  logLevel: loud\npodCIDR: 172.20.0.0/16\nkubelet: {}",
        cloud="gce",
        control="minSize: 2",
        nodes="minSize: 3\nmaxSize: 1\nsubnets: [a]\ntaints: [b]",
    )
    assert [(problem.line, problem.field) for problem in problems(text)] == [
        (6, "spec.cloudProvider"),
        (8, "spec.kubelet.maxPod"),
        (9, "spec.kubelet.logLevel"),
        (10, "spec.podCIDR"),
        (11, "spec.kubelet"),
        (19, "spec.minSize"),
        (27, "spec.minSize"),
        (29, "spec.subnets[0]"),
        (30, "spec.taints[0]"),
    ]


def test_a_subnets_cloud_id_is_told_from_its_name():
    text = manifest("subnets: [{name: a, id: subnet-1}, {name: b}]", nodes="subnets: [subnet-1]")
    problem = problems(text)[-1]
    assert problem.message == "subnet-1 is the cloud's id of the subnet a"
    assert problem.fix == "Use a subnet's name: a, b."


@pytest.mark.parametrize(
    "text",
    [
        manifest("fileAssets: [{path: /a, isBase64: true, content: SECRET!}]"),
        manifest("fileAssets: [{path: /a, content: [SECRET]}]"),
        manifest("fileAssets: [{path: /a, content: {token: SECRET}}]"),
        manifest('fileAssets: [{path: /a, content: "SECRET\\0"}]'),
        manifest('fileAssets: [{path: /a, content: "SECRET}]'),
        manifest("fileAssets: [{path: /a, content: *SECRET}]"),
        manifest("fileAssets: [SECRET]"),
        manifest(more=[document("SSHCredential", "a", "publicKey: BEGIN PRIVATE KEY SECRET")]),
        manifest(more=[document("SSHCredential", "a", "publicKey: SECRET")]),
        "BEGIN PRIVATE KEY\nSECRET\n",
    ],
)
def test_contents_and_keys_are_never_echoed(text):
    assert "SECRET" not in repr(problems(text))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            manifest(
                "subnets: [{name: a, zone: us-east-1a}]\nkubernetesApiAccess: [192.0.2.0/24]",
                nodes="maxSize: 0",
                cloud="aws",
            ),
            "no workers",
        ),
        (manifest(nodes=assets("path: /a, roles: [Master]")), "no node gets the file"),
        (api("auditPolicyFile: /audit.yaml"), "no file asset puts /audit.yaml"),
    ],
)
def test_warnings(text, words):
    [warning] = built(text).warnings
    assert words in warning.message
    assert warning.line


@pytest.mark.parametrize(
    "text",
    [
        manifest(assets("path: /a"), nodes=assets("path: /a")),
        manifest(assets("path: /a, roles: [Node]", "path: /a, roles: [Master]")),
        manifest("kubeAPIServer: {auditPolicyFile: /a}", control=assets("path: /a")),
        etcd_of(etcd("control", "control", "control"), control="minSize: 3"),
        manifest(nodes="minSize: 0\nmaxSize: 199"),
        manifest("sshAccess: null"),
    ],
)
def test_near_misses_are_accepted(text):
    assert built(text).warnings == ()
