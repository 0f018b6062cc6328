"""What the source imports, what pyproject.toml declares and what is pinned all agree."""

import ast
import re
import sys
from collections import defaultdict
from functools import cache
from importlib.metadata import distributions

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from kubewright.registry import CLOUDS
from tests.downloads import DEPENDENCIES, EXTRAS, ROOT

SOURCES = {
    ".".join(file.relative_to(ROOT / "src").with_suffix("").parts).removesuffix(".__init__"): file
    for file in (ROOT / "src").rglob("*.py")
}
WITH_SDK = (
    *(f"kubewright.clouds.{cloud}" for cloud in CLOUDS if EXTRAS[cloud]),
    "kubewright.store.aws_kms",
    "kubewright.store.aws_login",
)
SDKS = ("azure.", "botocore", "google.")
# Their functions import a cloud's SDK, after checking that it is installed.
CHECK_FIRST = {
    "kubewright.scaffold.aws",
    "kubewright.provider.kops.provider",
    "kubewright.store.logins",
    "kubewright.store.s3_settings",
    "kubewright.store.wrapping",
}
# Only a host runs it, on the agent's own Python, which has AWS' SDK.
ON_HOSTS = {"kubewright.clouds.ssh.agent.platform"}


@cache
def imports(module):
    tree = ast.parse(SOURCES[module].read_bytes())
    found = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            named = {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            named = {f"{node.module}.{alias.name}" for alias in node.names}
        else:
            continue
        if module in CHECK_FIRST | ON_HOSTS and node not in tree.body:
            named = {name for name in named if not name.startswith((*WITH_SDK, *SDKS))}
        found |= named
    return {name for name in found if name.partition(".")[0] not in sys.stdlib_module_names}


def prefixes(name):
    """For a.b.c: a.b.c, a.b and a."""
    return [name.rsplit(".", count)[0] for count in range(name.count(".") + 1)]


@cache
def providers():
    """The distributions that have files in each package. `google` and `azure` have several."""
    found = defaultdict(set)
    for each in distributions():
        project = canonicalize_name(each.name)
        for package in {".".join(file.parts[:-1]) or file.stem for file in each.files}:
            for prefix in prefixes(package):
                found[prefix].add(project)
    return dict(found)


def needed_by(modules):
    """The distributions that these modules of ours import, directly or through others of ours."""
    pending, needed = list(modules), set()
    for module in pending:
        for name in imports(module):
            if name.partition(".")[0] == "kubewright":
                pending += [p for p in prefixes(name) if p in SOURCES and p not in pending]
            else:
                needed |= next(filter(None, map(providers().get, prefixes(name))), {name})
    return needed


def names(requirements):
    return {canonicalize_name(Requirement(each).name) for each in requirements}


def pins(file):
    return set((ROOT / file).read_text().splitlines())


def test_the_dependencies_are_what_is_imported_outside_the_clouds_with_an_sdk():
    common = [module for module in SOURCES if not module.startswith(WITH_SDK)]
    # Only pytest itself imports the plugin.
    assert needed_by(common) - {"pytest"} == names(DEPENDENCIES)


@pytest.mark.parametrize("cloud", CLOUDS)
def test_a_clouds_extra_is_what_that_cloud_imports(cloud):
    own = [module for module in SOURCES if module.startswith(f"kubewright.clouds.{cloud}.")]
    assert own
    assert needed_by(own) - names(DEPENDENCIES) == names(EXTRAS[cloud])


def test_the_extra_all_has_every_cloud():
    assert [Requirement(each).extras for each in EXTRAS["all"]] == [set(CLOUDS)]


def test_the_constraints_pin_every_dependency_to_the_version_that_the_tests_run():
    def versions(file):
        return {line.partition(" ;")[0] for line in pins(file)}

    assert versions("constraints.txt") <= versions("requirements.txt"), "Run `make pins`."
    pinned = dict(each.split("==") for each in versions("constraints.txt"))
    declared = DEPENDENCIES + [each for cloud in CLOUDS for each in EXTRAS[cloud]]
    for desired in map(Requirement, declared):
        assert pinned[canonicalize_name(desired.name)] in desired.specifier, "Run `make pins`."


def test_nothing_says_to_install_by_our_name_which_anyone_could_publish():
    by_name = re.compile(r"kubewright(\[|==)|(pipx?|tool) install( -\S+)* ['\"]?kubewright")
    files = [*ROOT.glob("*.md")]
    for directory in ("docs", "examples", "src"):
        files += [file for file in (ROOT / directory).rglob("*") if file.is_file()]
    texts = {file: file.read_bytes().decode("latin-1") for file in files if file.suffix != ".pyc"}
    assert [str(file) for file, text in texts.items() if by_name.search(text)] == []
