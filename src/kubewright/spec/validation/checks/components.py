"""Check the components' settings that only work together."""

from kubewright.spec.model.cluster import ClusterSpec
from kubewright.spec.model.roles import Role
from kubewright.spec.validation.checks.draft import Draft
from kubewright.spec.validation.reading import Reading

_SERVER = ("spec", "kubeAPIServer")


def check_components(draft: Draft) -> None:
    _check_oidc(draft.cluster)
    _check_webhook(draft.cluster)
    _check_admission(draft.cluster)
    _check_leader_election(draft)


def _check_oidc(cluster: Reading[ClusterSpec]) -> None:
    written = cluster.spec.kube_api_server.dump()
    given = [key for key, value in written.items() if key.startswith("oidc") and value != []]
    for key in ("oidcIssuerURL", "oidcClientID"):
        if given and key not in given and cluster.is_valid(*_SERVER, key):
            fix = "Set both oidcIssuerURL and oidcClientID, or remove the oidc fields."
            cluster.report((*_SERVER, key), f"is required with {given[0]}", fix)


def _check_webhook(cluster: Reading[ClusterSpec]) -> None:
    server = cluster.spec.kube_api_server
    mode, file = (*_SERVER, "authorizationMode"), (*_SERVER, "authorizationWebhookConfigFile")
    has_mode = "Webhook" in (server.authorization_mode or "")
    has_file = server.authorization_webhook_config_file is not None
    if has_mode != has_file and cluster.is_valid(*mode) and cluster.is_valid(*file):
        message = "the Webhook mode and authorizationWebhookConfigFile go together"
        fix = "Set the file and authorizationMode: Node,Webhook,RBAC, or neither."
        cluster.report(mode if has_mode else file, message, fix)


def _check_admission(cluster: Reading[ClusterSpec]) -> None:
    server = cluster.spec.kube_api_server
    enabled = {*server.enable_admission_plugins, *server.append_admission_plugins}
    for index, plugin in enumerate(server.disable_admission_plugins):
        if plugin in enabled:
            path = (*_SERVER, "disableAdmissionPlugins", index)
            cluster.report(path, f"{plugin} is also enabled", "Remove it from one of the lists.")


def _check_leader_election(draft: Draft) -> None:
    spec, copies = draft.cluster.spec, draft.machines(Role.CONTROL_PLANE) or 1
    elections = {
        "kubeControllerManager": spec.kube_controller_manager.leader_election,
        "kubeScheduler": spec.kube_scheduler.leader_election,
    }
    for key, election in elections.items():
        if election.leader_elect is False and copies > 1:
            path = ("spec", key, "leaderElection", "leaderElect")
            draft.cluster.report(path, f"would let {copies} copies act at once", "Remove it.")
