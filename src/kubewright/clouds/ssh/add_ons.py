"""The objects that every apply keeps in a cluster on the ssh cloud."""

from __future__ import annotations

import json
from collections.abc import Mapping

from kubewright.addons import volumes
from kubewright.addons.coredns import coredns
from kubewright.addons.networks import network_objects
from kubewright.addons.node_local_dns import node_local_dns
from kubewright.addons.rbac import binding, network_policy_access
from kubewright.clouds.charts import add_on_context, chart_objects
from kubewright.clouds.ssh.agent.layout import REMOVED_HOSTS, REPLACED
from kubewright.clouds.ssh.machine_spec import coredns_image
from kubewright.events import Listener
from kubewright.kube.client import Object
from kubewright.node.host.egress import image_mirror
from kubewright.node.provisioner import VOLUMES
from kubewright.spec.manifest import Manifest
from kubewright.spec.model.networking import BUILT_IN

_ADMISSION = "admissionregistration.k8s.io/v1"
_RBAC = "rbac.authorization.k8s.io"
_OWN_VOLUME = f"""\
has(variables.volume.spec.local)
&& variables.volume.spec.local.path == '{VOLUMES}/' + variables.volume.metadata.name
&& variables.volume.spec.nodeAffinity.required.nodeSelectorTerms.all(term,
  term.matchExpressions.exists(each, each.key == 'kubernetes.io/hostname' && each.operator == 'In'
    && each.values.all(node, request.userInfo.username == '{volumes.PROVISIONER}:' + node)))"""


def objects(
    manifest: Manifest, versions: Mapping[str, str], removed: Mapping[str, str], listener: Listener
) -> list[Object]:
    """Return them all. `removed` has the name of each host that left unreachable, by its id."""
    spec = manifest.cluster
    nodes = None if spec.kube_dns.autoscale else len(manifest.host_groups)
    own = [*node_local_dns(spec), *network_objects(add_on_context(manifest, versions))]
    image_mirror(spec).rewrite(own)
    return [
        *(network_policy_access() if spec.pod_network == BUILT_IN else ()),
        *coredns(spec, coredns_image(spec, versions), nodes=nodes),
        *_only_own_volumes(),
        *volumes.storage_class(for_one_node=True),
        *_removed_hosts(manifest, removed),
        *own,
        *chart_objects(manifest, versions, listener),
    ]


def _only_own_volumes() -> list[Object]:
    """Keep each node's provisioner to its own directories. A volume could mount any other."""
    return _policy(
        "kubewright-own-volumes",
        volumes.PROVISIONER,
        {"resources": ["persistentvolumes"], "operations": ["CREATE", "DELETE"]},
        {
            "expression": _OWN_VOLUME,
            "message": "a node's provisioner may only manage its own volumes",
        },
        variables=[{"name": "volume", "expression": "object == null ? oldObject : object"}],
    )


def _removed_hosts(manifest: Manifest, removed: Mapping[str, str]) -> list[Object]:
    """Keep a removed host out although its certificate is valid, and have it reset itself."""
    in_spec = manifest.host_groups
    metadata = {"name": REMOVED_HOSTS, "namespace": "kube-system"}
    data = {
        key: REPLACED if name in in_spec else name + " is removed" for key, name in removed.items()
    }
    rule = {"apiGroups": [""], "resources": ["configmaps"], "resourceNames": [REMOVED_HOSTS]}
    readers = binding(REMOVED_HOSTS, REMOVED_HOSTS, kind="Group", name="system:nodes")
    names = json.dumps(sorted(set(removed.values()) - in_spec.keys()))
    return [
        {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": metadata,
            **({"data": data} if data else {}),
        },
        {
            "apiVersion": f"{_RBAC}/v1",
            "kind": "Role",
            "metadata": metadata,
            "rules": [rule | {"verbs": ["get"]}],
        },
        readers
        | {
            "kind": "RoleBinding",
            "metadata": metadata,
            "roleRef": readers["roleRef"] | {"kind": "Role"},
        },
        *(
            _policy(
                REMOVED_HOSTS,
                "system:nodes",
                {"resources": ["nodes"], "operations": ["CREATE"]},
                {
                    "expression": f"!(object.metadata.name in {names})",
                    "message": "this host was removed",
                },
            )
            if names != "[]"
            else ()
        ),
    ]


def _policy(
    name: str, group: str, rule: Object, validation: Object, **more: object
) -> list[Object]:
    """Return a ValidatingAdmissionPolicy for one group of users, and its binding."""
    spec = {
        "matchConstraints": {"resourceRules": [{"apiGroups": [""], "apiVersions": ["v1"], **rule}]},
        "matchConditions": [
            {"name": "group", "expression": f"'{group}' in request.userInfo.groups"}
        ],
        "validations": [validation],
        **more,
    }
    head = {"apiVersion": _ADMISSION, "metadata": {"name": name}}
    bound = {"policyName": name, "validationActions": ["Deny"]}
    return [
        head | {"kind": "ValidatingAdmissionPolicy", "spec": spec},
        head | {"kind": "ValidatingAdmissionPolicyBinding", "spec": bound},
    ]
