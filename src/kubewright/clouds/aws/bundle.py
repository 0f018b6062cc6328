"""The agent as one archive: our own modules, and the pure Python libraries that they use.

It goes through the store, so that a machine needs no package index. The image brings Python and
`cryptography`, as every image with cloud-init from Ubuntu 24.04 or Debian 12 on does.
"""

from __future__ import annotations

import hashlib
import io
import zipfile
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec
from pathlib import Path

_OURS = """
    __init__.py clock.py errors.py files.py clouds/__init__.py clouds/aws/__init__.py
    clouds/aws/api.py clouds/aws/bucket.py clouds/aws/marks.py clouds/aws/shared_files.py
    clouds/aws/agent/*.py kube/__init__.py kube/client.py kube/volumes.py
    node/__init__.py node/agent.py node/balancer.py node/config.py
    node/credentials.py node/probes.py node/runner.py node/keeper/*.py pki/__init__.py
    pki/certificates.py pki/keyring.py store/__init__.py store/aws_login.py store/backups.py
    store/blobs.py
"""
_SERVICES = ("ec2", "elbv2", "iam", "route53", "s3", "sts")
_PACKAGES = {
    "kubewright": _OURS.split(),
    "botocore": [
        *("**/*.py", "cacert.pem", "data/*.json*"),
        *(f"data/{name}/*/{part}*" for name in _SERVICES for part in ("service", "endpoint")),
    ],
    "dateutil": ["**/*.py"],
    "jmespath": ["*.py"],
    "six": [],
    "urllib3": ["**/*.py"],
    "yaml": ["*.py"],
}


@cache
def bundle() -> bytes:
    """The same bytes from the same files: not compressed, since compressors differ."""
    result = io.BytesIO()
    with zipfile.ZipFile(result, "w") as archive:
        for name, path in sorted(_files()):
            archive.writestr(zipfile.ZipInfo(name), path.read_bytes())
    return result.getvalue()


@cache
def bundle_digest() -> str:
    return hashlib.sha256(bundle()).hexdigest()


def _files() -> Iterator[tuple[str, Path]]:
    for package, patterns in _PACKAGES.items():
        spec = find_spec(package)
        assert spec
        origin = Path(str(spec.origin))
        if not patterns:
            yield origin.name, origin
        for path in {path for pattern in patterns for path in origin.parent.glob(pattern)}:
            yield path.relative_to(origin.parent.parent).as_posix(), path
