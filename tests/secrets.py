"""Encrypt files with the real sops, and search files for a secret."""

import base64
import gzip
import subprocess
import zlib
from contextlib import suppress
from pathlib import Path

from kubewright.binaries.sops import sops_binary
from tests.downloads import age_keygen


def age_identity(file):
    """Write a new identity to the file, and return its recipient."""
    subprocess.run([age_keygen(), "-o", file], check=True, capture_output=True)
    return subprocess.check_output([age_keygen(), "-y", file], text=True).strip()


def encrypt(file, text, recipient, *flags):
    Path(file).parent.mkdir(parents=True, exist_ok=True)
    Path(file).write_text(text)
    subprocess.run([sops_binary(), "encrypt", "-i", "--age", recipient, *flags, file], check=True)


def holds(secret, content):
    """Whether the bytes have the secret: as it is, gzipped, or at any offset in base64."""
    with suppress(OSError, EOFError, zlib.error):
        content = gzip.decompress(content)
    plain = secret.encode()
    encoded = (base64.b64encode(plain[skip:])[:-4] for skip in range(3))
    return any(each in content for each in (plain, *encoded))


def files_with(secret, *directories):
    files = (each for directory in directories for each in Path(directory).rglob("*"))
    return [each for each in files if each.is_file() and holds(secret, each.read_bytes())]
