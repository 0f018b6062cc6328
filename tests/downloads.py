"""The real programs that tests run. `python -m tests.downloads` downloads them all."""

import hashlib
import subprocess
import sys
import tomllib
from pathlib import Path

from kubewright.binaries.cache import cached
from kubewright.binaries.conda import conda_prefix
from kubewright.binaries.distribution import Package, distribution_binaries, unpacked
from kubewright.binaries.kubernetes import kubernetes_prefix
from kubewright.clouds.local.setup import fetch
from kubewright.events import Started, ignore
from kubewright.registry import descriptor_of

ROOT = Path(__file__).parents[1]
UV = ROOT / ".venv/uv/bin/uv"
_PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
DEPENDENCIES = _PYPROJECT["project"]["dependencies"]
EXTRAS = _PYPROJECT["project"]["optional-dependencies"]
TERRAFORMS = {"terraform": ("terraform", "1.15.5"), "tofu": ("opentofu", "1.11.5")}
PROVIDERS = {
    "kubernetes": "3.1.0",
    "helm": "3.1.2",
    "kubectl": "2.1.3",
    "local": "2.9.0",
    "google": "7.33.0",
    "azurerm": "4.74.0",
    "aws": "6.46.0",
}


def kubernetes_bin(version):
    return kubernetes_prefix(version, ignore) / "bin"


def registry(listener=ignore):
    package = Package("docker-registry", ("docker-registry",))
    return distribution_binaries(package, listener)["docker-registry"]


def id_mappers(listener=ignore):
    """The directory of newuidmap and newgidmap."""
    return unpacked(Package("uidmap", ()), listener) / "usr/bin"


def terraform_bin(binary, listener=ignore):
    """The directory of `terraform` or `tofu`."""
    return conda_prefix(*TERRAFORMS[binary], listener) / "bin"


def provider_mirrors(listener=ignore):
    """Directories in the layout of a filesystem mirror."""
    return [
        conda_prefix(f"terraform-provider-{name}", version, listener) / "plugins"
        for name, version in PROVIDERS.items()
    ]


def actionlint(listener=ignore):
    return conda_prefix("actionlint", "1.7.12", listener) / "bin/actionlint"


def conftest(listener=ignore):
    return conda_prefix("conftest", "0.68.0", listener) / "bin/conftest"


def traefik(listener=ignore):
    return conda_prefix("traefik", "3.7.1", listener) / "bin/traefik"


def age_keygen(listener=ignore):
    return conda_prefix("age", "1.3.1", listener) / "bin/age-keygen"


def download_wheels(directory, *arguments):
    pip = [sys.executable, "-m", "pip", "download", "--quiet", "--only-binary=:all:"]
    subprocess.run([*pip, "--dest", directory, *arguments], check=True)


def wheelhouse():
    """The pinned wheels that building and installing Kubewright needs, with the aws extra."""
    pins = ROOT / "requirements.txt"
    desired = DEPENDENCIES + EXTRAS["aws"] + _PYPROJECT["build-system"]["requires"]

    def fill(directory):
        download_wheels(directory, "--constraint", pins, *desired)

    digest = hashlib.sha256(f"{pins.read_text()} {desired} {sys.version}".encode()).hexdigest()
    return cached(f"wheels/{digest[:12]}", fill)


def main():
    def show(event):
        if isinstance(event, Started):
            print(event.step, flush=True)  # noqa: T201

    for version in descriptor_of("local").kubernetes_versions:
        fetch(version, show)
    registry(show)
    id_mappers(show)
    for binary in TERRAFORMS:
        terraform_bin(binary, show)
    provider_mirrors(show)
    actionlint(show)
    conftest(show)
    age_keygen(show)
    traefik(show)
    wheelhouse()


if __name__ == "__main__":
    main()
