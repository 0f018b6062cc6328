"""A cloud is one directory and one line in the registry, as docs/adding-a-cloud.md says."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import kubewright
from kubewright.lifecycle.context import Context
from kubewright.lifecycle.self_managed.cluster import SelfManagedCluster
from kubewright.registry import CLOUDS
from kubewright.store.state import open_state
from tests.clouds.fleet_contract import FleetContract
from tests.downloads import ROOT
from tests.spec.samples import manifest

TOY = Path(__file__).with_name("toy")
PAGE = (ROOT / "docs/adding-a-cloud.md").read_text()


@pytest.fixture(autouse=True)
def site(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TOY_SITE", str(tmp_path / "site"))
    return tmp_path / "site"


@pytest.fixture
def run(tmp_path):
    """Runs a copy of Kubewright that differs only in the toy's directory and the page's line."""
    package = tmp_path / "copy/kubewright"
    shutil.copytree(Path(kubewright.__file__).parent, package)
    shutil.copytree(TOY, package / "clouds/toy")
    (line,) = re.findall(r'^ *"toy": .*\n', PAGE, re.MULTILINE)
    registry = package / "registry/__init__.py"
    registry.write_text(registry.read_text().replace("CLOUDS = {\n", f"CLOUDS = {{\n{line}"))

    def run(line, code=0):
        command = [sys.executable, "-m", "kubewright", *line.split()]
        environment = os.environ | {"PYTHONPATH": str(package.parent)}
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60)
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout + done.stderr

    return run


def test_the_page_shows_the_toys_descriptor():
    assert (TOY / "descriptor.py").read_text().partition("\n\nDESCRIPTOR")[2] in PAGE


@pytest.mark.slow
def test_a_cluster_on_the_toy_cloud_is_created_rolled_upgraded_and_deleted(run, site):
    def machines():
        return {file.stem for file in site.glob("*/*.machine")}

    def changes():
        return json.loads(run("update cluster demo --cloudonly -o json"))["changes"]

    run("create cluster demo --cloud toy --kubernetes-version 1.33 --node-count 2")
    run("update cluster demo --cloudonly --yes")
    assert (len(first := machines()), changes()) == (3, [])

    assert "cannot be set on the toy cloud" in run("edit cluster demo --set spec.project=a", 1)
    run("edit cluster demo --set spec.sysctlParameters=vm.swappiness=1")
    assert "Machines" in {change["kind"] for change in changes()}
    run("update cluster demo --cloudonly --yes")
    run("rolling-update cluster demo --cloudonly --yes")
    assert (len(machines()), machines() & first, changes()) == (3, set(), [])

    assert '"1.33.4" -> "1.34.3"' in run("upgrade cluster demo --yes")
    run("delete cluster demo --yes")
    assert list(site.glob("*/*")) == []


class TestToyFleet(FleetContract):
    @pytest.fixture
    def cluster(self, monkeypatch):
        monkeypatch.setitem(CLOUDS, "toy", "tests.clouds.toy")
        Path("c.yaml").write_text(manifest(nodes="minSize: 2", cloud="toy"))
        options = kubewright.ApplyOptions(cloud_only=True)
        kubewright.open_store().apply(kubewright.load("c.yaml"), options)
        return SelfManagedCluster.applied(Context(open_state()), "demo")
