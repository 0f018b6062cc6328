"""The code of the first release, from this repository's history."""

import io
import subprocess
import sys
import tarfile

import pytest

from tests.downloads import ROOT

COMMIT = "fdea409"


def first_release(directory, *more):
    """The start of a command line that runs it.

    `more` are directories to unpack beside its source.
    """
    done = subprocess.run(["git", "-C", ROOT, "archive", COMMIT, "src", *more], capture_output=True)
    if done.returncode:
        pytest.skip(f"this checkout lacks the commit {COMMIT}")
    with tarfile.open(fileobj=io.BytesIO(done.stdout)) as archive:
        archive.extractall(directory)
    return ["env", f"PYTHONPATH={directory}/src", sys.executable, "-m", "kubewright"]
