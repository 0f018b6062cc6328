"""Find settings with which a Kubernetes component would refuse to start.

These checks depend on the Kubernetes version, and are no part of `manifest.build`: a stored spec
that fails them still opens, so that it can be read, corrected and deleted.
"""

from collections.abc import Iterator
from functools import partial

from kubewright.errors import Problem
from kubewright.registry import has_feature
from kubewright.registry.features import Feature
from kubewright.spec.manifest import Manifest
from kubewright.spec.model.kubelets import merged_sections, shared_sections
from kubewright.spec.model.roles import Role
from kubewright.spec.validation.startup import (
    api_server,
    common,
    controllers,
    facts,
    gates,
    kubelet,
)
from kubewright.spec.validation.startup.settings import Settings, Source
from kubewright.spec.versions import minor


def startup_problems(manifest: Manifest, version: str) -> list[Problem]:
    """Return every setting that the components of this Kubernetes version would reject."""
    # A cluster may still be pinned to a version that has left the table.
    if (
        has_feature(manifest.cluster.cloud_provider, Feature.MANAGED)
        or minor(version) not in facts.minors()
    ):
        return []
    # Groups that inherit a bad setting report the same problem.
    return list(dict.fromkeys(_problems(manifest, minor(version))))


def _problems(manifest: Manifest, release: int) -> Iterator[Problem]:
    cluster = manifest.cluster
    server, manager = cluster.kube_api_server, cluster.kube_controller_manager
    scheduler, proxy = cluster.kube_scheduler, cluster.kube_proxy
    yield from common.check(
        Settings.of(manifest, release, "kube-apiserver", "kubeAPIServer", server), api_server.check
    )
    yield from common.check(
        Settings.of(manifest, release, "kube-controller-manager", "kubeControllerManager", manager),
        controllers.check_manager,
    )
    yield from common.check(
        Settings.of(manifest, release, "kube-scheduler", "kubeScheduler", scheduler),
        controllers.check_scheduler,
    )
    if proxy.enabled:
        yield from common.check(
            Settings.of(manifest, release, "kube-proxy", "kubeProxy", proxy),
            controllers.check_proxy,
        )
    # Terraform's kops_cluster is stored before its groups, which may complete its settings.
    for key, section in shared_sections(cluster, Role.CONTROL_PLANE).items():
        yield from gates.check_names(Settings.of(manifest, release, "kubelet", key, section))
    for name, group in manifest.node_groups.items():
        shared = shared_sections(cluster, group.role).items()
        sources = [Source(key, section) for key, section in shared]
        sources.append(Source("kubelet", group.kubelet, name))
        settings = Settings(manifest, release, "kubelet", merged_sections(cluster, group), sources)
        yield from common.check(settings, partial(kubelet.check, group=group))
