"""List the files and images that instances download, so that a user can copy them to a mirror."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from kubewright.addons.chart import Chart
from kubewright.clouds.aws.model import cluster
from kubewright.clouds.aws.model.context import ModelContext
from kubewright.clouds.cloud import Asset
from kubewright.node.agent.charts import render
from kubewright.node.agent.downloads import ARCHITECTURES, downloads_for, mirrored, mirrored_chart
from kubewright.node.agent.images import images_in
from kubewright.node.config.machine import MachineConfig
from kubewright.node.host.bundle import runtime_packages
from kubewright.node.host.containerd import pause_image
from kubewright.node.host.egress import image_mirror
from kubewright.spec.model.aws.machines import Assets
from kubewright.spec.model.roles import Role


def files(
    context: ModelContext, configs: Mapping[str, MachineConfig], charts: Iterable[Chart]
) -> list[Asset]:
    mirror = context.spec.assets.file_repository
    found = [Asset(url, mirrored(url, mirror)) for url in sorted(set(_urls(context, configs)))]
    for chart in charts:
        reference = f"{chart.repository}/{chart.chart}:{chart.version}"
        download = mirrored_chart(chart.chart, chart.version, mirror) if mirror else reference
        found.append(Asset(reference, download))
    return found


def images(context: ModelContext, mirror: str, helm: str) -> list[Asset]:
    spec, names = context.spec, image_mirror(context.spec)
    unmirrored = spec.model_copy(update={"assets": Assets.empty()})
    context = replace(context, manifest=replace(context.manifest, cluster=unmirrored))
    objects = [*cluster.name_server(context), *cluster.own_objects(context)]
    for name, release in cluster.releases(context).items():
        objects += render(name, release, context.status.kubernetes, mirror, helm)
    found = images_in(objects) | {pause_image(context.status.versions["pause"])}
    return [Asset(image, names.of(image)) for image in sorted(found)]


def _urls(context: ModelContext, configs: Mapping[str, MachineConfig]) -> Iterator[str]:
    for name, group in context.manifest.groups.items():
        if group.role is Role.BASTION:
            continue
        config, is_arm = configs[name], context.architecture(group) == "arm64"
        machine = "aarch64" if is_arm else "x86_64"
        yield from (each.url for each in runtime_packages() if each.machine == machine)
        # Only the instance knows how old its image's C library is.
        for old_glibc in (False, True):
            for release in downloads_for(
                config.versions,
                config.control_plane,
                ARCHITECTURES[machine],
                old_glibc=old_glibc,
                serves_api=config.serves_api,
            ):
                yield from (release.url, release.checksums)
