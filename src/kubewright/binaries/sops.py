"""Run sops, which finds its keys as it does for the user: age, PGP or a cloud's KMS."""

from __future__ import annotations

import subprocess
from pathlib import Path

from kubewright.binaries.conda import conda_prefix
from kubewright.errors import KubewrightError
from kubewright.events import Listener, ignore

PACKAGE = ("go-sops", "3.13.1")
_TIMEOUT = 120
_NO_KEY = 128


class SopsFailed(KubewrightError):
    """sops could not read or decrypt its input."""


class NoSopsKey(SopsFailed):
    """None of the keys that the input is encrypted for is at hand."""


def sops_binary(listener: Listener = ignore) -> Path:
    return conda_prefix(*PACKAGE, listener) / "bin/sops"


def decrypt(content: bytes, store: str, listener: Listener = ignore) -> bytes:
    """Return the plain text. `store` is sops' word for the format, such as yaml or dotenv."""
    return _run(["decrypt", f"--input-type={store}", f"--output-type={store}"], content, listener)


def encrypt_for_age(content: bytes, recipient: str) -> bytes:
    flags = ["--input-type=binary", "--output-type=json", f"--age={recipient}"]
    return _run(["encrypt", *flags], content, ignore)


def _run(arguments: list[str], content: bytes, listener: Listener) -> bytes:
    # A .sops.yaml in the working directory must not add keys or rules.
    command = [str(sops_binary(listener)), "--config=/dev/null", *arguments, "/dev/stdin"]
    try:
        done = subprocess.run(command, input=content, capture_output=True, timeout=_TIMEOUT)
    except subprocess.TimeoutExpired:
        raise SopsFailed(f"sops took over {_TIMEOUT}s") from None
    if done.returncode:
        kind = NoSopsKey if done.returncode == _NO_KEY else SopsFailed
        raise kind(" ".join(done.stderr.decode(errors="replace").replace("|", "").split()))
    return done.stdout
