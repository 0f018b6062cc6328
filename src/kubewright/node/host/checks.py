"""Refuse hooks, and settings of containerd and etcd, that cannot work on a node.

These run when a spec is changed or applied, so a stored spec that fails them still opens.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence

from kubewright.errors import FieldPath, InvalidInput, Problem
from kubewright.node.agent.images import image_reference
from kubewright.node.config.containerd import ContainerdKey
from kubewright.node.host.containerd import INLINE_MIRRORS, default_settings
from kubewright.node.host.containerd_settings import current_key, is_array, overlap, takes_string
from kubewright.node.host.hooks import CONTAINERD, is_template, unit_name
from kubewright.spec.manifest import Manifest
from kubewright.spec.model.aws.machines import Hook
from kubewright.spec.model.cluster import ClusterSpec
from kubewright.spec.versions import minor

_Fault = tuple[FieldPath, str, str]

_UNIT = re.compile(r"[-\w:][-\w.:@]*", re.ASCII)
_IMAGE = re.compile(
    r"[-.\w]+(:\d+)?(/[a-z0-9]([-._a-z0-9]*[a-z0-9])?)+(:\w[-.\w]*)?(@\w+:[0-9a-f]{32,})?", re.ASCII
)
# A bracket that does not start an IPv6 address.
_OPENS_ARRAY = re.compile(r"\s*\[(?![0-9a-fA-F]*:)")


def problems(manifest: Manifest) -> Iterator[Problem]:
    spec = manifest.cluster
    shared = [*_addition_faults(spec), *_hook_faults(spec.hooks)]
    for path, message, fix in shared:
        yield manifest.problem(message, fix, path=path)
    for name, group in manifest.groups.items():
        faults = list(_hook_faults(group.hooks))
        if group.containerd.model_fields_set:
            faults += [
                each for each in _addition_faults(spec.for_group(group)) if each not in shared
            ]
        for path, message, fix in faults:
            yield manifest.problem(message, fix, path=path, group=name)


def _addition_faults(spec: ClusterSpec) -> Iterator[_Fault]:
    defaults = default_settings(spec, pause="")
    earlier: dict[ContainerdKey, str] = {}
    for text, value in sorted(spec.containerd.config_additions.items()):
        key, path = current_key(text), ("spec", "containerd", "configAdditions", text)
        if any(key != default and overlap(key, default) for default in defaults):
            fix = "Give each setting its own dotted key, with nothing after its name."
            yield path, "is a table in config.toml, or lies below a setting", fix
        elif clash := next((earlier[each] for each in earlier if overlap(key, each)), None):
            yield path, f"sets the same part of config.toml as {clash}", "Keep one of them."
        elif overlap(key, INLINE_MIRRORS) and spec.containerd.registry_mirrors:
            fix = "Move this mirror to registryMirrors."
            yield path, "cannot be set beside registryMirrors: containerd refuses the pair", fix
        elif _OPENS_ARRAY.match(value) and not is_array(value) and not takes_string(key):
            yield (
                path,
                "starts like a TOML array, and is not one",
                """Write it like '["a", "b"]'.""",
            )
        earlier[key] = text


def _hook_faults(hooks: Sequence[Hook]) -> Iterator[_Fault]:
    for index, hook in enumerate(hooks):
        if not hook.disabled:
            for path, message, fix in (*_name_faults(hook), *_container_faults(hook)):
                yield ("spec", "hooks", index, *path), message, fix


def _name_faults(hook: Hook) -> Iterator[_Fault]:
    fix = "Use ASCII letters, digits and - _ . :, like setup.service or setup@one.service."
    if hook.name and not _UNIT.fullmatch(hook.name):
        yield ("name",), "is not a name that systemd accepts", fix
    elif hook.name and not unit_name(hook.name).endswith(".service") and not hook.use_raw_manifest:
        whole = "Set useRawManifest, and give the whole unit file as manifest."
        yield ("name",), "is not a service, so its unit cannot have a [Service] section", whole
    for field, names in (("requires", hook.requires), ("before", hook.before)):
        for index, name in enumerate(names):
            if not _UNIT.fullmatch(name):
                yield (field, index), "is not a name that systemd accepts", fix
            elif is_template(name) and "@" not in (hook.name or ""):
                yield (field, index), "is a template", "Name an instance, like setup@one.service."


def _container_faults(hook: Hook) -> Iterator[_Fault]:
    if not hook.exec_container:
        return
    if not _IMAGE.fullmatch(image_reference(hook.exec_container.image)):
        fix = "Write it in lower case, like busybox or registry.example.com/setup:1.2."
        yield ("execContainer", "image"), "is not an image's name", fix
    if CONTAINERD in map(unit_name, hook.before):
        fix = "Remove containerd from the list, or use manifest in place of execContainer."
        yield ("before",), "names containerd, which is what runs the hook's container", fix


def chosen_etcd_version(manifest: Manifest, stored: Mapping[str, str]) -> str | None:
    """Return the release of etcd that the spec names, unless the cluster cannot go back to it."""
    desired, running = manifest.cluster.etcd_version, stored.get("etcd")
    if desired and running and minor(desired) < minor(running):
        clusters = manifest.cluster.etcd_clusters
        index = next(index for index, each in enumerate(clusters) if each.version)
        message = f"is older than the cluster's {running}, and etcd is never downgraded"
        path = ("spec", "etcdClusters", index, "version")
        raise InvalidInput([manifest.problem(message, f"Use {running}, or remove it.", path=path)])
    return desired
