import gzip
import io
import json
import lzma
import tarfile

import pytest

from kubewright.binaries.image_archives import NAME_ANNOTATION, add_file, full_name, normalize
from kubewright.clouds.local.images import write_image
from kubewright.errors import KubewrightError

REFERENCE = "org.opencontainers.image.ref.name"
APP = "docker.io/library/app:1"
LAYER = bytes(range(256)) * 8


def tar(files):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w") as archive:
        for name, body in files.items():
            add_file(archive, name, body if isinstance(body, bytes) else json.dumps(body).encode())
    return content.getvalue()


def oci(*annotations):
    return {"index.json": {"manifests": [{"annotations": each} for each in annotations]}}


def docker(*tags):
    return {"manifest.json": [{"RepoTags": each} for each in tags]}


# The listing fills blocks 0 and 1, and the layer's header block 2.
WHOLE = tar(oci({NAME_ANNOTATION: "app:1"}) | {"blobs/layer": LAYER})


@pytest.fixture
def load(tmp_path):
    def load(content):
        (tmp_path / "app.tar").write_bytes(content)
        with (source := tmp_path / "app.tar").open("rb") as file:
            names = normalize(file, str(source), tmp_path / "out.tar")
        with tarfile.open(tmp_path / "out.tar", "r:") as out:
            return names, {each.name: out.extractfile(each).read() for each in out}

    return load


@pytest.mark.parametrize(
    ("name", "full"),
    [
        ("app", "docker.io/library/app:latest"),
        ("app:1", APP),
        ("docker.io/app:1", APP),
        ("index.docker.io/library/app:1", APP),
        ("acme/app", "docker.io/acme/app:latest"),
        ("app@sha256:ab", "docker.io/library/app@sha256:ab"),
        ("localhost/app", "localhost/app:latest"),
        ("images:5000/app", "images:5000/app:latest"),
        ("images.test/a/b:2", "images.test/a/b:2"),
    ],
)
def test_names_are_completed_as_the_kubelet_does(name, full):
    assert full_name(name) == full


@pytest.mark.parametrize(
    ("files", "names"),
    [
        (oci({NAME_ANNOTATION: "app:1", REFERENCE: "1"}), [APP]),
        (oci({REFERENCE: "app:1"}, {REFERENCE: "1"}, {}), [APP]),
        (docker(["b.test/b:2", "app:1"], None, ["app:1"]), ["b.test/b:2", APP]),
        (oci({NAME_ANNOTATION: "app:1"}) | docker(["unread:1"]), [APP]),
        ({"./manifest.json": [{"RepoTags": ["app:1"]}]}, [APP]),
    ],
)
def test_an_archives_images_are_named(load, files, names):
    assert load(tar(files))[0] == names


@pytest.mark.parametrize("compress", [bytes, gzip.compress, lzma.compress])
def test_the_copy_is_uncompressed_with_full_names_and_the_same_layers(load, compress):
    _, files = load(compress(tar(oci({REFERENCE: "app:1"}) | {"blobs/layer": LAYER})))
    assert files.pop("blobs/layer") == LAYER
    assert {name: json.loads(body) for name, body in files.items()} == oci({NAME_ANNOTATION: APP})


def test_the_images_that_we_build_can_be_loaded(load, tmp_path):
    write_image(tmp_path / "built.tar", "localhost/a:1", LAYER, {})
    names, files = load((tmp_path / "built.tar").read_bytes())
    assert names == ["localhost/a:1"]
    assert LAYER in files.values()


BAD = {
    "empty": (b"", "not a whole"),
    "text": (b"FROM scratch\n" * 100, "not a whole"),
    "cut in a layer": (WHOLE[:2000], "not a whole"),
    "cut in a header": (WHOLE[:1100], "not a whole"),
    "cut between files": (WHOLE[:1024], "not a whole"),
    "cut gzip": (gzip.compress(WHOLE)[:-200], "not a whole"),
    "damaged xz": (lzma.compress(WHOLE)[:40] + LAYER, "not a whole"),
    "docker export": (tar({"bin/sh": b""}), "no index.json or manifest.json"),
    "not JSON": (tar({"index.json": b"{"}), "malformed"),
    "deep JSON": (tar({"index.json": b"[" * 100_000}), "malformed"),
    "no manifests": (tar({"index.json": {}}), "malformed"),
    "another manifest.json": (tar({"manifest.json": {"name": "site"}}), "malformed"),
    "saved by id": (tar(docker(None)), "has a name"),
    "a bare tag": (tar(oci({REFERENCE: "latest"})), "has a name"),
}


@pytest.mark.parametrize(("content", "reason"), BAD.values(), ids=BAD)
def test_a_bad_archive_is_refused_with_its_name_and_the_fix(load, content, reason):
    with pytest.raises(KubewrightError, match=reason) as caught:
        load(content)
    assert "app.tar" in caught.value.message
    assert "docker save" in caught.value.fix
