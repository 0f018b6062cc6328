"""Build a cluster in a state store of its own, and delete it even after `kill -9`.

A run holds a lock on its directory. Its watchdog deletes the cluster once that is let go. If the
watchdog is killed too, the next run does.
"""

from __future__ import annotations

import fcntl
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path

from kubewright.api.cluster import StoredCluster
from kubewright.api.manifest import LoadedManifest, load
from kubewright.api.store import open_store
from kubewright.directories import data_directory
from kubewright.errors import KubewrightError
from kubewright.files import write_atomically
from kubewright.lifecycle.context import Context
from kubewright.lifecycle.use_cases.kubectl import kubectl_binary
from kubewright.spec.document import API_VERSION
from kubewright.store.state import open_state


@dataclass(frozen=True)
class ThrowawayCluster:
    cluster: StoredCluster
    kubeconfig: Path
    """A file that logs in as an administrator."""
    kubectl_path: Path

    def kubectl(self, *arguments: str | os.PathLike[str], stdin: str = "") -> str:
        """Run the cluster's own kubectl and return its output, or raise KubewrightError."""
        command = [self.kubectl_path, "--kubeconfig", self.kubeconfig, *arguments]
        done = subprocess.run(command, input=stdin, capture_output=True, text=True)
        if done.returncode:
            raise KubewrightError(f"kubectl says: {done.stderr.strip()}")
        return done.stdout


@contextmanager
def throwaway_cluster(path: Path | None, env: str | None) -> Iterator[ThrowawayCluster]:
    (parent := data_directory() / "pytest").mkdir(0o700, parents=True, exist_ok=True)
    for abandoned in parent.glob("run-*"):
        # One that cannot be deleted must not fail every later run.
        with suppress(KubewrightError, OSError):
            _delete(abandoned, wait=False)
    draft = Path(tempfile.mkdtemp(prefix="", dir=parent))
    directory = draft.with_name(f"run-{draft.name}")
    with _locked(draft, wait=True):
        draft.rename(directory)
        watchdog = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, directory],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        try:
            yield _built(directory, _manifest(path, env))
        finally:
            _delete_clusters(directory)
    watchdog.wait()


def _manifest(path: Path | None, env: str | None) -> LoadedManifest:
    if path is None:
        name = f"pytest-{os.urandom(4).hex()}"
        parts = (
            ("Cluster", name, {"cloudProvider": "local"}),
            ("InstanceGroup", "node", {"role": "ControlPlane"}),
        )
        return LoadedManifest.from_dicts(
            {"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec}
            for kind, name, spec in parts
        )
    manifest = load(path, env=env)
    if manifest.validate()[0]["spec"]["cloudProvider"] != "local":
        fix = "Set kubewright_env to an environment whose cloudProvider is local."
        raise KubewrightError(f"{path} does not describe a local cluster.", fix=fix)
    documents = [
        replace(each, data=each.data | {"spec": each.data["spec"] | {"deletionProtection": False}})
        if each.kind == "Cluster"
        else each
        for each in manifest.documents
    ]
    return replace(manifest, documents=documents)


def _built(directory: Path, manifest: LoadedManifest) -> ThrowawayCluster:
    store = open_store(_url(directory))
    cluster = store.cluster(store.apply(manifest).plan.cluster)
    kubeconfig = directory / "kubeconfig"
    write_atomically(kubeconfig, cluster.kubeconfig(admin_for=timedelta(days=7)).encode())
    kubectl = kubectl_binary(Context(open_state(store.url)), cluster.name)
    return ThrowawayCluster(cluster, kubeconfig, kubectl)


def _delete(directory: Path, *, wait: bool) -> None:
    with suppress(FileNotFoundError, BlockingIOError), _locked(directory, wait=wait):
        _delete_clusters(directory)


def _delete_clusters(directory: Path) -> None:
    store = open_store(_url(directory))
    for name in store.cluster_names():
        store.cluster(name).delete()
    shutil.rmtree(directory)


@contextmanager
def _locked(directory: Path, *, wait: bool) -> Iterator[None]:
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


def _url(directory: Path) -> str:
    return f"file://{directory}/state"


if __name__ == "__main__":
    _delete(Path(sys.argv[1]), wait=True)
