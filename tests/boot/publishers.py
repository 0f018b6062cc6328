"""Plays the hosts from which an instance fetches programs, charts and images, and a mirror."""

import gzip
import hashlib
import io
import json
import re
import shutil
import ssl
import struct
import subprocess
import tarfile
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import chain
from pathlib import Path
from urllib.parse import urlsplit

from kubewright.addons.sources import SOURCES
from kubewright.binaries.image_archives import NAME_ANNOTATION, add_file
from kubewright.clouds.aws import machine_spec
from kubewright.clouds.aws.add_ons.sources import AWS_SOURCES
from kubewright.clouds.local import images, node_binaries
from kubewright.events import ignore
from kubewright.node.agent.downloads import downloads_for
from kubewright.node.host.machine_config import HOST_VERSIONS
from kubewright.pki.certificates import Subject, Usage, issue, new_ca
from kubewright.services.tools import binary
from tests.boot import image
from tests.downloads import kubernetes_bin

VERSIONS = HOST_VERSIONS | machine_spec.VERSIONS
REGISTRY = "registry.k8s.io"
BUSYBOX = f"{REGISTRY}/pause:{VERSIONS['pause']}"
"""The sandbox image is busybox, so pods can have it too."""
_CRDS = {"karpenter": {"NodePool": "karpenter.sh", "EC2NodeClass": "karpenter.k8s.aws"}}
_MANIFEST = "application/vnd.oci.image.manifest.v1+json"
# What `setcap cap_net_bind_service=+ep` stores: revision 2, effective, and bit 10 permitted.
_NET_BIND_SERVICE = struct.pack("<5I", 0x02000001, 1 << 10, 0, 0, 0)


class Publishers:
    """It has conda-forge's and Debian's builds, under the publishers' names and checksum files.

    `charts()` gives the add-ons' releases, for which it makes up charts when they are asked for.
    """

    def __init__(self, address, directory, kubernetes, charts):
        self._directory, self._charts = directory, charts
        self._files = dict(image.agent_packages())
        self.asked = set()
        for version in kubernetes:
            self._add_programs(version)
        self._add_image("pause", VERSIONS["pause"], images.busybox_archive(ignore))
        self._add_image("coredns/coredns", f"v{VERSIONS['coredns']}", _coredns_image(directory))
        urls = (*self._files, *(source.repository for source in (*SOURCES, *AWS_SOURCES)))
        self.hosts = sorted({urlsplit(url).hostname for url in urls})
        self._servers = [
            ThreadingHTTPServer((address, port), self._handler()) for port in (80, 443)
        ]
        self._servers[1].socket = self._tls().wrap_socket(self._servers[1].socket, server_side=True)
        self.mirror = f"http://{address}/mirror"
        for server in self._servers:
            threading.Thread(target=server.serve_forever, daemon=True).start()

    def close(self):
        for server in self._servers:
            server.shutdown()
            server.server_close()

    def _tls(self):
        now = datetime.now(UTC)
        ca = new_ca("publishers", now)
        pair = issue(ca, Subject("hosts", (), (Usage("server"),), tuple(self.hosts)), now=now)
        self.ca = ca.certificate
        (self._directory / "server.pem").write_text(pair.certificate + pair.key)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self._directory / "server.pem")
        return context

    def _add_programs(self, kubernetes):
        binaries = {file.name: file for file in kubernetes_bin(kubernetes).iterdir()}
        binaries |= image.from_debian() | {"helm": binary("helm", ignore)}
        binaries["ecr-credential-provider"] = Path("/bin/true")
        versions = {"kubernetes": kubernetes, **VERSIONS}
        builds = (downloads_for(versions, True, "amd64", old_glibc=old) for old in (False, True))
        for release in chain.from_iterable(builds):
            if release.url in self._files:
                continue
            name = release.url.rpartition("/")[2]
            file = binaries[release.binary] if release.binary else self._directory / name
            if not release.binary:
                members = [binaries[each] for each in release.members if each in binaries]
                with tarfile.open(file, "w:gz", compresslevel=0, dereference=True) as archive:
                    for member in members or image.cni_plugins():
                        archive.add(member, f"bin/{member.name}")
            with file.open("rb") as content:
                digest = hashlib.file_digest(content, "sha256").hexdigest()
            sums = digest if "dl.k8s.io" in release.url else f"{digest}  {name}\n"
            self._files |= {release.url: file, release.checksums: sums.encode()}

    def _add_image(self, name, tag, archive):
        root = f"https://{REGISTRY}/v2/{name}"
        # As a mirror has it, for hosts that an operator brings their images to.
        saved = self._directory / f"{name.rpartition('/')[2]}-{tag}-amd64.tar"
        self._files[f"https://{REGISTRY}/images/{saved.name}"] = saved
        _rename(archive, f"{REGISTRY}/{name}:{tag}", saved)
        with tarfile.open(archive) as tar:
            blobs = {member.name: tar.extractfile(member).read() for member in tar}
        digest = json.loads(blobs["index.json"])["manifests"][0]["digest"]
        for reference in (tag, digest):
            self._files[f"{root}/manifests/{reference}"] = blobs[
                f"blobs/{digest.replace(':', '/')}"
            ]
        self._files |= {f"{root}/{p.replace('sha256/', 'sha256:')}": b for p, b in blobs.items()}

    def _find(self, url):
        by_path = url.startswith(self.mirror)
        files = self._files
        archive = url.endswith(("index.yaml", ".tgz")) and "/cni-plugins-" not in url
        if archive or ("/v2/" in url and REGISTRY not in url):
            files = _chart_files(self._charts(), self.mirror if by_path else None)
        if by_path:
            files = files | {self.mirror + urlsplit(key).path: v for key, v in files.items()}
        return files.get(url)

    def _handler(publishers):  # noqa: N805
        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                with self.do_HEAD() as content:
                    shutil.copyfileobj(content, self.wfile, 2**20)

            def do_HEAD(self):
                scheme = "https" if self.server.server_port == 443 else "http"
                url = f"{scheme}://{self.headers['Host']}{urlsplit(self.path).path}"
                publishers.asked.add(url)
                found = publishers._find(url)
                content = found.open("rb") if isinstance(found, Path) else io.BytesIO(found or b"")
                self.send_response(200 if found else 404)
                self.send_header("Content-Length", str(content.seek(0, io.SEEK_END)))
                if "/manifests/" in url:
                    self.send_header("Content-Type", _MANIFEST)
                    self.send_header("Docker-Content-Digest", _digest(found or b""))
                self.end_headers()
                content.seek(0)
                return content

            def log_message(self, *arguments):
                pass

        return Handler


def _rename(archive, name, target):
    with tarfile.open(archive) as source, tarfile.open(target, "w") as tar:
        for member in source:
            content = source.extractfile(member).read()
            if member.name == "index.json":
                (index := json.loads(content))["manifests"][0]["annotations"] = {
                    NAME_ANNOTATION: name
                }
                content = json.dumps(index).encode()
            add_file(tar, member.name, content)


def _coredns_image(directory):
    """Its binary has the file capability that the real image's has."""
    binary = node_binaries.machine_binaries(
        {"kubernetes": "1.34.3", **node_binaries.VERSIONS}, ignore
    )
    binary = binary.by_name["coredns"]
    needed = subprocess.run(["ldd", binary], capture_output=True, text=True).stdout.split()

    def with_capability(member):
        member.pax_headers["SCHILY.xattr.security.capability"] = _NET_BIND_SERVICE.decode()
        return member

    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w", dereference=True) as tar:
        tar.add(binary, "coredns", filter=with_capability)
        for library in (word for word in needed if word.startswith("/")):
            tar.add(library)
    config = {"Entrypoint": ["/coredns"], "User": "65532:65532"}
    images.write_image(directory / "coredns.tar", "coredns", layer.getvalue(), config)
    return directory / "coredns.tar"


def _chart_files(charts, mirror):
    files, indexes = {}, {}
    for release in charts.values():
        root = f"{mirror}/charts" if mirror else release["repository"]
        chart = {"apiVersion": "v2", "name": release["chart"], "version": release["version"]}
        if root.startswith("oci://"):
            files |= _registry_files(root, chart, _chart(chart, release))
            continue
        files[url := f"{root}/{chart['name']}-{chart['version']}.tgz"] = _chart(chart, release)
        indexes.setdefault(root, {})[chart["name"]] = [chart | {"urls": [url]}]
    for root, entries in indexes.items():
        files[f"{root}/index.yaml"] = json.dumps({"apiVersion": "v1", "entries": entries}).encode()
    return files


def _registry_files(repository, chart, archive):
    address = urlsplit(repository)
    root = f"https://{address.hostname}/v2{address.path}/{chart['name']}"
    files = {}

    def blob(kind, content):
        files[f"{root}/blobs/{_digest(content)}"] = content
        media_type = f"application/vnd.cncf.helm.{kind}"
        return {"mediaType": media_type, "digest": _digest(content), "size": len(content)}

    manifest = {"schemaVersion": 2, "mediaType": _MANIFEST}
    manifest["config"] = blob("config.v1+json", json.dumps(chart).encode())
    manifest["layers"] = [blob("chart.content.v1.tar+gzip", archive)]
    text = json.dumps(manifest).encode()
    return files | {f"{root}/manifests/{each}": text for each in (chart["version"], _digest(text))}


def _digest(content):
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def _crd(kind, group):
    """It takes any object. `make check-addons` has the real CRDs."""
    plural = kind.lower() + ("es" if kind.endswith("s") else "s")
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = {"name": "v1", "served": True, "storage": True, "subresources": {"status": {}}}
    spec = {"group": group, "scope": "Cluster", "names": {"kind": kind, "plural": plural}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": spec | {"versions": [version | {"schema": {"openAPIV3Schema": schema}}]},
    }


def _chart(chart, release):
    """It has the real chart's name and its controller, which runs nothing."""
    labels = {"app": re.sub(r"\W", "-", chart["name"])}
    pod = {"containers": [{"name": "main", "image": BUSYBOX}]}
    spec = {"replicas": 0, "selector": {"matchLabels": labels}}
    spec["template"] = {"metadata": {"labels": labels}, "spec": pod}
    metadata = {"name": release.get("controller") or labels["app"]}
    workload = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec}
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w") as tar:
        add_file(tar, "chart/Chart.yaml", json.dumps(chart).encode())
        add_file(tar, "chart/templates/one.yaml", json.dumps(workload).encode())
        for kind, group in _CRDS.get(chart["name"], {}).items():
            add_file(tar, f"chart/crds/{kind}.yaml", json.dumps(_crd(kind, group)).encode())
    # With no time in it, its digest is the same at each request.
    return gzip.compress(content.getvalue(), mtime=0)
