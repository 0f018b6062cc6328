"""Pulling an image, from the real docker-registry."""

import io
import json
import tarfile
from datetime import UTC, datetime

import pytest
import urllib3

from kubewright.binaries import image_archives
from kubewright.binaries.registry import pull
from kubewright.errors import KubewrightError
from kubewright.pki.certificates import Subject, Usage, issue, new_ca
from tests.e2e.test_settings import layer_saying, push, registry_at, write_image

pytestmark = pytest.mark.binaries

ADDRESS = "127.0.0.1:15443"
INDEX = "application/vnd.oci.image.index.v1+json"


def test_one_architecture_of_an_index_becomes_an_archive(tmp_path, monkeypatch):
    write_image(image := tmp_path / "image.tar", "unused", layer_saying("arm"), {})
    with tarfile.open(image) as archive:
        (entry,) = json.load(archive.extractfile("index.json"))["manifests"]
        blobs = {name for name in archive.getnames() if name.startswith("blobs/")}
    entry["platform"] = {"os": "linux", "architecture": "arm64"}
    index = json.dumps({"schemaVersion": 2, "mediaType": INDEX, "manifests": [entry]})
    with registry_at(ADDRESS, tmp_path):
        push(image, "team/app", ADDRESS)
        url, headers = f"http://{ADDRESS}/v2/team/app/manifests/2", {"Content-Type": INDEX}
        assert urllib3.request("PUT", url, body=index, headers=headers).status == 201
    ca = new_ca("test-ca", now := datetime.now(UTC))
    pair = issue(ca, Subject("registry", (), (Usage("server"),), ("127.0.0.1",)), now=now)
    (own := tmp_path / "own.pem").write_text(pair.certificate + pair.key)
    (tmp_path / "ca.pem").write_text(ca.certificate)
    name, pulled = f"{ADDRESS}/team/app:2", tmp_path / "pulled.tar"

    with registry_at(ADDRESS, tmp_path, {"certificate": str(own), "key": str(own)}):
        with pytest.raises(KubewrightError, match="certificate verify failed"):
            pull(name, "arm64", pulled)
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        with pytest.raises(KubewrightError, match="has no build for linux/amd64"):
            pull(name, "amd64", pulled)
        pull(name, "arm64", pulled)

    with tarfile.open(pulled) as archive:
        assert blobs <= set(archive.getnames())
    again = tmp_path / "again.tar"
    assert image_archives.normalize(io.BytesIO(pulled.read_bytes()), "it", again) == [name]
