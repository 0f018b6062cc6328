"""Check file assets, and the settings that point at them."""

from pathlib import PurePosixPath

from kubewright.spec.model.cluster import ClusterSpec
from kubewright.spec.model.file_assets import FileAsset
from kubewright.spec.model.roles import Role
from kubewright.spec.model.section import fields_by_key
from kubewright.spec.validation.checks.draft import Draft, Group
from kubewright.spec.validation.reading import Reading

_ASSETS = ("spec", "fileAssets")
_Owner = Reading[ClusterSpec] | Group


def check_files(draft: Draft) -> None:
    shared = _placed(draft.cluster)
    _check_contents(draft.cluster)
    for role in Role:
        _check_paths(draft.cluster, role, {})
    for group in draft.groups.values():
        _check_contents(group)
        if group.is_valid("spec", "role"):
            _check_paths(group, group.spec.role, shared)
            _check_roles(group)
    if draft.cluster.is_valid(*_ASSETS):
        _check_api_server_files(draft)


def _placed(owner: _Owner) -> dict[int, FileAsset]:
    """Return the assets of which it is known where they go, by index."""
    return {
        index: asset
        for index, asset in enumerate(owner.spec.file_assets)
        if owner.is_valid(*_ASSETS, index, "path") and owner.is_valid(*_ASSETS, index, "roles")
    }


def _check_contents(owner: _Owner) -> None:
    for index, asset in enumerate(owner.spec.file_assets):
        if owner.is_valid(*_ASSETS, index, "content"):
            try:
                _ = asset.data
            except ValueError:
                fix = "Encode the file with base64, or remove isBase64."
                owner.report((*_ASSETS, index, "content"), "is not base64", fix)


def _check_paths(owner: _Owner, role: Role, inherited: dict[int, FileAsset]) -> None:
    own = {index: asset.path for index, asset in _placed(owner).items() if asset.applies_to(role)}
    files = {asset.path for asset in inherited.values() if asset.applies_to(role)}
    directories = set().union(*map(_directories, files))
    seen = set()
    for index, path in own.items():
        where = (*_ASSETS, index, "path")
        if path in seen:
            fix = "Keep one of them, or give them different roles."
            owner.reject(where, f"another asset writes {path} on the same nodes", fix)
        elif path in directories or files & _directories(path):
            message = f"{path} and another asset need one path to be both a file and a directory"
            owner.reject(where, message, "Move one of them.")
        seen.add(path)
        files.add(path)
        directories |= _directories(path)


def _directories(path: str) -> set[str]:
    return {str(parent) for parent in PurePosixPath(path).parents}


def _check_roles(group: Group) -> None:
    for index, asset in _placed(group).items():
        if not asset.applies_to(group.spec.role):
            message = f"leaves out this group's role, {group.spec.role}, so no node gets the file"
            group.warn((*_ASSETS, index, "roles"), message, "Remove roles, or the asset.")


def _check_api_server_files(draft: Draft) -> None:
    cluster, server = draft.cluster, draft.cluster.spec.kube_api_server
    shared = _paths(cluster, Role.CONTROL_PLANE)
    if server.oidc_ca_file and server.oidc_ca_file not in shared:
        message = f"{server.oidc_ca_file} is not a file asset of the Cluster's control plane"
        fix = "Add the CA's certificate at that path to the Cluster's fileAssets."
        cluster.report(("spec", "kubeAPIServer", "oidcCAFile"), message, fix)
    delivered = [
        _paths(cluster, role) | _paths(group, role)
        for role in (Role.CONTROL_PLANE, Role.API_SERVER)
        for group in draft.with_role(role).values()
    ]
    for key, (name, _) in fields_by_key(type(server)).items():
        path = getattr(server, name)
        is_input = key.endswith("File") and key != "oidcCAFile"
        if is_input and path and not all(path in paths for paths in delivered):
            message = f"no file asset puts {path} on every node that runs an API server"
            fix = "Add it to fileAssets: the API server does not start without it."
            cluster.warn(("spec", "kubeAPIServer", key), message, fix)


def _paths(owner: _Owner, role: Role) -> set[str]:
    return {one.path for one in _placed(owner).values() if one.applies_to(role)}
