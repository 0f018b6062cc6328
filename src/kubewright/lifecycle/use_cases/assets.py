"""List the files that machines download, and copy them to the cluster's mirror."""

from __future__ import annotations

import gzip
import io
import re
import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path

from kubewright.binaries.registry import pull
from kubewright.binaries.sops import sops_binary
from kubewright.clouds.cloud import Asset, FetchesAhead
from kubewright.errors import KubewrightError
from kubewright.events import step
from kubewright.lifecycle.context import Context
from kubewright.lifecycle.dispatch import desired_cluster
from kubewright.lifecycle.use_cases.kubectl import kubectl_for
from kubewright.node.agent.downloads import download, mirrored_chart
from kubewright.services.helm import Helm
from kubewright.services.tools import PACKAGES, binary
from kubewright.spec.document import Document
from kubewright.spec.model.services import Helm as Chart
from kubewright.store.opening import open_blobs

_CHART = re.compile(r"(?P<repository>.*)/(?P<chart>[^/]+):(?P<version>[^/]+)")
_IMAGE = re.compile(r"(?P<name>\S+) linux/(?P<architecture>\w+)")
_BUCKETS = {
    r"https://s3[-.\w]*\.amazonaws\.com/([^/]+)": "s3",
    r"https://([^/]+)\.s3[-.\w]*\.amazonaws\.com": "s3",
    r"https://storage\.googleapis\.com/([^/]+)": "gs",
}


def assets(context: Context, name: str) -> list[Asset]:
    """Return the files that machines of the stored spec download, whether or not it is applied."""
    return desired_cluster(context, name, None).cloud.assets()


def fetch(
    context: Context,
    name: str,
    documents: Sequence[Document] | None,
    architectures: Collection[str],
) -> None:
    """Download what an apply of `documents`, or else of the stored spec, sends to hosts."""
    cloud = desired_cluster(context, name, documents).cloud
    if not isinstance(cloud, FetchesAhead):
        raise KubewrightError(
            f"Only a cluster on the ssh cloud is fetched for by its spec, and {name} is not.",
            fix="For the local cloud, run `kubewright fetch` alone.",
        )
    cloud.fetch(architectures)
    for tool in PACKAGES:
        binary(tool, context.listener)
    sops_binary(context.listener)
    kubectl_for(cloud.status.kubernetes, context.listener)


def copy_assets(context: Context, name: str) -> list[Asset]:
    """Copy the files that the mirror lacks. Return the images that are left for the user."""
    cloud, helm = desired_cluster(context, name, None).cloud, Helm(context.listener, context.clock)
    mirrors = cloud.manifest.cluster.assets
    copies_images = mirrors.container_registry
    if not mirrors.file_repository and not copies_images:
        raise KubewrightError(
            f"The cluster {name} has no mirror to copy to.",
            fix="Set assets.fileRepository, assets.containerRegistry or both.",
        )
    root = (mirrors.file_repository or "").rstrip("/")
    bucket = open_blobs(bucket_url(root)) if root else None
    present = set(bucket.files("")) if bucket else set()
    with tempfile.TemporaryDirectory() as charts:
        Path(charts, "charts").mkdir()
        for asset in cloud.assets():
            path, chart = asset.download.removeprefix(f"{root}/"), _CHART.fullmatch(asset.canonical)
            is_wanted = bucket is not None and path not in present
            if not is_wanted and not (chart and copies_images):
                continue
            with step(context.listener, f"Fetching {asset.canonical}"):
                if chart:
                    content = gzip.compress(helm.fetch(Chart(**chart.groupdict()), Path()), mtime=0)
                    local = mirrored_chart(chart["chart"], chart["version"], charts)
                    Path(local).write_bytes(content)
                elif image := _IMAGE.fullmatch(asset.canonical):
                    pull(image["name"], image["architecture"], archive := Path(charts, "image.tar"))
                    content = archive.read_bytes()
                else:
                    download(asset.canonical, file := io.BytesIO())
                    content = file.read()
                if bucket and is_wanted:
                    bucket.write(path, content)
        return cloud.images(charts, str(binary("helm", context.listener))) if copies_images else []


def bucket_url(repository: str) -> str:
    """Return the bucket and prefix that serve a mirror's https URL."""
    for pattern, scheme in _BUCKETS.items():
        if found := re.fullmatch(f"{pattern}(/.*)?", repository):
            return f"{scheme}://{found[1]}{found[2] or ''}"
    raise KubewrightError(
        f"Files cannot be written to {repository}: it is in neither S3 nor Cloud Storage.",
        fix="Copy each file that `kubewright get assets` lists with that server's own tools.",
    )
