"""pytest fixtures: a throw-away local cluster, and a fresh namespace in it.

pytest imports this in every run, so the rest of Kubewright is imported only by a fixture.
"""

from __future__ import annotations

from collections.abc import Iterator
from secrets import token_hex
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from kubewright.pytest_plugin.throwaway import ThrowawayCluster


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("kubewright_manifest", "The cluster's manifest; if unset, a single node.")
    parser.addini("kubewright_env", "One of that manifest's environments.")


@pytest.fixture(scope="session")
def kubewright_cluster(pytestconfig: pytest.Config) -> Iterator[ThrowawayCluster]:
    """A local cluster, which is deleted when the run ends, however it ends."""
    from kubewright.pytest_plugin.throwaway import throwaway_cluster

    path = pytestconfig.getini("kubewright_manifest")
    manifest = pytestconfig.rootpath / path if path else None
    with throwaway_cluster(manifest, pytestconfig.getini("kubewright_env") or None) as cluster:
        yield cluster


@pytest.fixture
def kubewright_namespace(kubewright_cluster: ThrowawayCluster) -> Iterator[str]:
    """The name of a new namespace in that cluster, in which pods can be created at once."""
    name, kubectl = f"test-{token_hex(4)}", kubewright_cluster.kubectl
    kubectl("create", "namespace", name)
    kubectl("wait", "--for=create", "serviceaccount/default", f"--namespace={name}")
    yield name
    kubectl("delete", "namespace", name, "--wait=false", "--ignore-not-found")
