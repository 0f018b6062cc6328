"""The wheel in an empty virtualenv, with one extra at a time and at each end of its ranges."""
# ruff: noqa: F811

import sys

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from kubewright.registry import CLOUDS, clouds_with
from kubewright.registry.features import Feature
from tests.cli.conftest import kw  # noqa: F401
from tests.cli.test_repository import jobs, step
from tests.clouds.aws.conftest import aws, moto_server  # noqa: F401
from tests.clouds.aws.test_installed import create_and_delete
from tests.clouds.managed.conftest import fake_for  # noqa: F401
from tests.clouds.managed.manifests import APPLY, write
from tests.downloads import DEPENDENCIES, EXTRAS
from tests.e2e.installs import assert_all_is_installed, download, install
from tests.e2e.terraform import Module
from tests.e2e.test_terraform import assert_nothing_is_left
from tests.e2e.users import User, user_at
from tests.long.resolutions import RESOLUTIONS, versions, wheels

pytestmark = pytest.mark.binaries

ON_A_TERMINAL = "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))"


@pytest.fixture(params=RESOLUTIONS)
def installed(request, home, monkeypatch):
    """Installs with an extra, and returns the user."""
    monkeypatch.chdir(home)
    with user_at(home) as user:

        def with_extra(extra):
            install(user, "wheel", extra, versions(extra, request.param), wheels())
            return user

        yield with_extra


def test_local(installed):
    user = installed("local")
    create = "kubewright create cluster demo --cloud local --yes"
    user.run("env", "TERM=xterm", "python", "-c", ON_A_TERMINAL, *create.split())
    assert len(user.nodes()) == 2
    user.assert_plan_is_empty("demo")
    user.kubewright("provider", "install")
    reading = {"kubewright_cluster": {"demo": {"name": "demo"}}}
    host = {"host": {"value": "${data.kubewright_cluster.demo.host}"}}
    assert "https://127.0.0.1" in Module(user, "terraform").write(data=reading, output=host).apply()
    user.kubewright("delete", "cluster", "demo", "--yes")
    assert_nothing_is_left(user)


def test_aws(installed, aws):
    create_and_delete(installed("aws"), aws)


@pytest.mark.parametrize("name", clouds_with(Feature.MANAGED))
def test_managed(installed, fake_for, name):
    user, cloud = installed(name), fake_for(name)
    user.environment |= cloud.environment
    # The installed program pauses between its requests, by which the fake counts time.
    cloud.latency = 2
    write(cloud)
    user.kubewright(*APPLY.split())
    assert list(cloud.state()["pools"]) == ["pool"]
    user.kubewright("apply", "-f", "c.yaml", "--cloudonly", "--detailed-exitcode")
    user.kubewright("delete", "cluster", "shop", "--yes")
    assert cloud.state() is None


def test_the_workflow_installs_the_commit_that_it_is_given(kw, home):
    script = step(jobs(kw, "aws")["apply"], "Install Kubewright")["run"]
    download(user := User(home))
    user.run(sys.executable, "-m", "venv", "venv")
    user.environment |= {"RUNNER_TEMP": str(home), "SOURCE": "", "COMMIT": ""}
    for name, value in {"SOURCE": str(home / "kubewright"), "COMMIT": "HEAD"}.items():
        said = user.run("bash", "-ec", script, code=1).stderr
        assert f"Set the variable KUBEWRIGHT_{name}" in said
        user.environment[name] = value
    user.run("bash", "-ec", script)
    assert_all_is_installed(user)
    user.run("python", "-c", "import kubewright.clouds.aws.cloud")


def test_the_extra_all_loads_every_cloud(installed):
    script = "import sys, kubewright.clouds.registry as r; [*map(r.cloud_class, sys.argv[1:])]"
    installed("all").run("python", "-c", script, *CLOUDS)


@pytest.mark.parametrize("cloud", CLOUDS)
def test_each_lower_bound_is_a_version_that_was_installed(cloud):
    lowest = dict(line.split("==") for line in versions(cloud, "lowest").read_text().split())
    declared = [Requirement(each) for each in EXTRAS[cloud] or DEPENDENCIES]
    untried = {
        str(each): version
        for each in declared
        if (version := lowest[canonicalize_name(each.name)])
        not in Requirement(str(each).replace(">=", "==")).specifier
    }
    assert untried == {}
