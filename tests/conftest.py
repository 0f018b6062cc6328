import gc
import os
from pathlib import Path

import pytest
from hypothesis import settings

from kubewright.directories import cache_directory

pytest.register_assert_rewrite(
    "tests.clouds.fleet_contract",
    "tests.e2e.installs",
    "tests.e2e.users",
    "tests.e2e.terraform",
    "tests.e2e.traffic",
    "tests.markers",
    "tests.ssh.rack",
)
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# The SDKs' models stay for good, and each full collection would search them.
gc.set_threshold(100_000)
# Likewise in Go: a Terraform provider builds its huge schema at each start.
os.environ["GOGC"] = "400"

# Fixed before any test moves HOME, so that all of them share the downloaded binaries.
os.environ["KUBEWRIGHT_CACHE"] = str(cache_directory())


# Real clusters each need most of a small machine, and the etcd tests listen on fixed ports.
_ONE_AT_A_TIME = [Path(__file__).parent / each for each in ("e2e", "node/etcd_manager")]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Give pytest-xdist's workers whole files, whose tests share fixtures and may run in order."""
    for item in items:
        group = next((each for each in _ONE_AT_A_TIME if each in item.path.parents), item.path)
        item.add_marker(pytest.mark.xdist_group(str(group.relative_to(config.rootpath))))


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Keeps every test away from the developer's own store and kubeconfig."""
    directory = tmp_path / "home"
    directory.mkdir()
    monkeypatch.setenv("HOME", str(directory))
    for name in (
        "XDG_DATA_HOME",
        "KUBECONFIG",
        "KUBEWRIGHT_STATE",
        "KUBEWRIGHT_CLUSTER_NAME",
        "KOPS_STATE_STORE",
        "KOPS_CLUSTER_NAME",
    ):
        monkeypatch.delenv(name, raising=False)
    return directory
