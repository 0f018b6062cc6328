"""A stranger's first minutes."""

import re

import pytest

from tests.downloads import ROOT
from tests.e2e.installs import assert_all_is_installed, download, install
from tests.e2e.terraform import Module, configure_mirrors
from tests.e2e.test_terraform import assert_nothing_is_left, log_in
from tests.e2e.users import user_at
from tests.spec.samples import SHARED, needs_shared

pytestmark = pytest.mark.binaries

FIRST, _OVER_SSH, MAKE = (
    [line.partition("#")[0].strip() for line in block.splitlines()]
    for block in re.findall(r"```sh\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
)


@pytest.fixture
def user(home):
    with user_at(home, ordinary=True) as user:
        yield user


def test_the_readmes_commands_work_as_written(user):
    download(user)
    user.run(ROOT / ".venv/bin/python", "-m", "venv", "venv")
    said = {}
    for line in FIRST:
        if "delete" in line:
            assert_all_is_installed(user)
            user.assert_plan_is_empty("demo")
        said[line] = user.run("sh", "-c", f"cd kubewright && {line}").stdout
    assert said["kubewright kubectl get nodes"].count(" Ready ") == 2
    assert_nothing_is_left(user)


def test_the_readmes_make_targets(home):
    with user_at(home) as user:

        def make(*arguments):
            return user.run("make", "-C", ROOT, *arguments).stdout

        assert MAKE == ["make demo", "make demo-down", "make test", "make test-long", "make unit"]
        assert "That came from http://127.0.0.1:8080" in make("demo")
        user.assert_plan_is_empty("example")
        make("demo-down")
        assert_nothing_is_left(user)
        # They would run this test again.
        targets = ("test", "test-long", "unit")
        assert all("pytest" in make("--dry-run", target) for target in targets)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_is_whole_and_names_the_extra_that_a_cloud_needs(user, source):
    install(user, source)
    assert "Machines" in user.kubewright("apply", "-f", "original/examples/local.yaml").stdout
    for cloud, flags in {"gke": "--project=p --region=r", "ovh": "--project=p --region=r"}.items():
        line = f"create cluster a --cloud={cloud} --node-size=m {flags}"
        said = user.kubewright(*line.split(), code=1).stderr
        assert f"pip install -c constraints.txt '.[{cloud}]'" in said
    existing = "create cluster a --cloud=aws --zones=us-east-1a --subnets=subnet-12345678"
    assert "'.[aws]'" in user.kubewright(*existing.split(), code=1).stderr
    user.run("python", "-c", "import kubewright.provider.kops.provider")
    (metadata,) = user.home.glob("venv/lib/*/site-packages/kubewright-*.dist-info/METADATA")
    assert "Requires-Dist: kubewright" not in metadata.read_text()


@needs_shared
@pytest.mark.parametrize(("binary", "source"), [("terraform", "wheel"), ("tofu", "git")])
def test_the_reference_example_works_as_written(user, binary, source):
    install(user, source)
    configure_mirrors(user)
    module = Module(user, binary).copy(SHARED / "examples", "main.tf")
    module.apply()
    module.apply("-var=workers=2")
    log_in(module)
    assert len(user.nodes()) == 3
    assert user.get("configmap", "hello")["data"] == {"workers": "2"}
    module.assert_plan_is_empty("-var=workers=2")
    module.destroy()
    assert_nothing_is_left(user)
