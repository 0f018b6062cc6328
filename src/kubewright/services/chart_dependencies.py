"""Package a local chart with the dependencies that its charts/ directory lacks.

`helm dependency build` would write to the user's directory, fetch what is vendored anew, and refuse
a locked repository that was never added to Helm.
"""

from __future__ import annotations

import io
import tarfile
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from kubewright.services.chart_archive import Files, files_of
from kubewright.services.helm import DependenciesMissing, Helm, HelmFailed

# Charts of apiVersion v1 use the first name of each pair.
_DECLARED = ("requirements.yaml", "Chart.yaml")
_LOCKED = ("requirements.lock", "Chart.lock")


@dataclass(frozen=True)
class _Dependency:
    name: str
    repository: str
    version: str


def packaged(
    helm: Helm, directory: Path, stored: Callable[[], Files], parents: tuple[Path, ...] = ()
) -> bytes:
    """Package the chart. A dependency of the `stored` chart is kept while its entries are."""
    try:
        return helm.package(directory)
    except DependenciesMissing as missing:
        names = missing.names
    directory, before = directory.resolve(), stored()
    if directory in parents:
        raise HelmFailed(f"{directory} depends on itself", fix="Remove that dependency.")
    metadata = [directory / name for name in (*_DECLARED, *_LOCKED)]
    files = {file.name: file.read_bytes() for file in metadata if file.is_file()}

    def obtain(name: str) -> Files:
        desired, locked = _entries(files, _DECLARED, name), _entries(files, _LOCKED, name)
        kept = _below(before, f"charts/{name}/")
        entries_before = _entries(before, _DECLARED, name), _entries(before, _LOCKED, name)
        found = []
        for each in desired:
            if each.repository.startswith("file://"):
                source = directory / each.repository.removeprefix("file://")
                found.append(files_of(packaged(helm, source, lambda: kept, (*parents, directory))))
            elif kept and entries_before == (desired, locked):
                found.append(kept)
            else:
                found.append(_pulled(helm, each, locked))
        if any(each != found[0] for each in found):
            raise HelmFailed(
                f"the dependency {name} is needed in more than one version",
                fix="Helm packages one chart of a name. Give all its aliases the same version.",
            )
        return found[0]

    with tempfile.TemporaryDirectory() as scratch:
        charts = _linked(directory, Path(scratch))
        for number, name in enumerate(names):
            _write_archive(charts / f"fetched-{number}.tgz", obtain(name))
        return helm.package(charts.parent)


def _pulled(helm: Helm, desired: _Dependency, locked: list[_Dependency]) -> Files:
    if not desired.repository:
        raise HelmFailed(
            f"the dependency {desired.name} is not in charts/, and has no repository",
            fix="Put it there, or give its repository in Chart.yaml.",
        )
    version, fix = desired.version, "Check its repository and version in Chart.yaml."
    if locked:
        fix += " If you changed them, run `helm dependency update`, which renews Chart.lock."
    if locked and version not in {each.version for each in locked}:
        # Helm then takes the locked version only if Chart.yaml still allows it.
        ranges = (version or "*").split("||")
        version = " || ".join(f"{one}, ={each.version}" for one in ranges for each in locked)
    try:
        return files_of(helm.pull_dependency(desired.name, desired.repository, version))
    except HelmFailed as error:
        message = f"the dependency {desired.name} cannot be fetched. {error.message}"
        raise HelmFailed(message, fix=error.fix or fix) from None


def _entries(files: Files, sources: tuple[str, ...], name: str) -> list[_Dependency]:
    """List the distinct entries for the dependency, in the first of `sources` that exists."""
    from kubewright.spec.yaml.kubernetes import read_all

    documents = read_all(next((files[source] for source in sources if source in files), b""))
    found = (
        _Dependency(name, str(entry.get("repository") or ""), str(entry.get("version") or ""))
        for document in documents[:1]
        for entry in document.get("dependencies") or ()
        if str(entry.get("name")) == name
    )
    return list(dict.fromkeys(found))


def _below(files: Files, prefix: str) -> Files:
    return {path.removeprefix(prefix): files[path] for path in files if path.startswith(prefix)}


def _linked(directory: Path, copy: Path) -> Path:
    """Mirror the chart with symbolic links, and return the copy's own charts/ directory."""
    (copy / "charts").mkdir()
    for entry in [*directory.iterdir(), *directory.glob("charts/*")]:
        if entry != directory / "charts":
            (copy / entry.relative_to(directory)).symlink_to(entry)
    return copy / "charts"


def _write_archive(path: Path, files: Files) -> None:
    with tarfile.open(path, "x:gz", compresslevel=1) as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(f"chart/{name}")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
