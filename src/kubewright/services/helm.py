"""Run Helm to fetch, render, install and uninstall a chart."""

from __future__ import annotations

import gzip
import io
import json
import os
import re
import tarfile
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from kubewright.clock import Clock, Task, finish
from kubewright.errors import KubewrightError
from kubewright.events import Listener
from kubewright.kube.client import Object
from kubewright.services.chart_archive import has_crds, without_templates
from kubewright.services.chart_values import hiding_values
from kubewright.services.rendering import RenderedService
from kubewright.services.scratch import Scratch, scratch
from kubewright.services.tools import binary, complaint
from kubewright.spec.model.services import Helm as Chart

# These would point Helm at another cluster, or keep its releases where `helm list` does not look.
_IGNORED = ("HELM_KUBE", "HELM_NAMESPACE", "HELM_DRIVER", "HELM_DEBUG", "KUBECONFIG")
_UPGRADE = ("--server-side=true", "--force-conflicts", "--reset-values")
_LONGEST = 600
_LOOPBACK = re.compile(r"oci://(localhost|127\.0\.0\.1)(:\d+)?/")


class HelmFailed(KubewrightError):
    pass


class DependenciesMissing(HelmFailed):
    """The chart declares dependencies that are not in its charts/ directory."""

    def __init__(self, message: str, names: list[str]) -> None:
        fix = (
            "Run `helm dependency build` before you package it. Its .helmignore must keep charts/."
        )
        super().__init__(message, fix=fix)
        self.names = list(dict.fromkeys(names))


@dataclass(frozen=True)
class Helm:
    listener: Listener
    clock: Clock
    kubeconfig: Object | None = None
    api_versions: tuple[str, ...] = ()
    """What a chart that is rendered without the cluster is told that the cluster serves."""

    def fetch(self, chart: Chart, path: Path) -> bytes:
        """Return the chart, from its repository or else from `path`, as a `Rendering` holds it."""
        if not chart.is_remote:
            return self.package(path) if path.is_dir() else _repacked(path)
        with self._scratch() as work:
            source = _source(chart.chart, chart.repository or "")
            return self._archive(work, "pull", f"--version={chart.version}", *source)

    def package(self, path: Path) -> bytes:
        with self._scratch() as work:
            return self._archive(work, "package", str(path.absolute()))

    def pull_dependency(self, name: str, repository: str, version: str) -> bytes:
        """Pull a chart as Chart.yaml names it, with the login that `helm repo add` was given."""
        with self._scratch() as work:
            finish(self._run(work, "repo", "list", "--output=json"), self.clock)
            for added in json.loads((work.directory / "output").read_bytes()):
                spellings = (
                    f"@{added['name']}",
                    f"alias:{added['name']}",
                    added["url"].rstrip("/"),
                )
                if repository.rstrip("/") in spellings:
                    finish(self._run(work, "repo", "update", "--", added["name"]), self.clock)
                    name, repository = f"{added['name']}/{name}", ""
                    break
            if repository.startswith(("@", "alias:")):
                fix = "Add it with `helm repo add`, or give its URL in Chart.yaml."
                raise HelmFailed(f"Helm has no repository {repository}", fix=fix)
            return self._archive(work, "pull", f"--version={version}", *_source(name, repository))

    def template(
        self, service: RenderedService, version: str, *, upgrade: bool = False, hooks: bool = False
    ) -> bytes:
        """Render the chart.

        With a kubeconfig, the chart can look at the cluster, as it will when it is installed.
        """
        flags = ["--dry-run=server", "--take-ownership"] if self.kubeconfig else []
        flags += ["--is-upgrade"] if upgrade else []
        flags += [] if hooks else ["--no-hooks"]
        flags += [f"--api-versions={each}" for each in self.api_versions]
        return self._output(service, "template", f"--kube-version={version}", *flags)

    def template_directory(self, chart: Path, *flags: str) -> bytes:
        """Render a chart of our own making, which is no service."""
        with self._scratch() as work:
            finish(self._run(work, "template", str(chart), *flags), self.clock)
            return (work.directory / "output").read_bytes()

    def preview_upgrade(self, service: RenderedService) -> Object:
        """Return the record that an upgrade would store. Unlike a template, it has its revision."""
        flags = ("--dry-run=server", "--take-ownership", "--output=json")
        record: Object = json.loads(self._output(service, "upgrade", *_UPGRADE, *flags))
        return record

    def crds(self, service: RenderedService, version: str) -> bytes:
        """Return what is in the crds/ directories of the chart and of its enabled subcharts."""
        if not has_crds(service.rendering.chart):
            return b""
        # The templates might demand those very CRDs.
        chart = without_templates(service.rendering.chart)
        bare = replace(service, rendering=replace(service.rendering, chart=chart))
        return self._output(bare, "template", f"--kube-version={version}", "--include-crds")

    def install(
        self, service: RenderedService, description: str, labels: dict[str, str], timeout: float
    ) -> Task:
        flags = ["--install", "--skip-crds", *_UPGRADE]
        flags += [f"--description={description}", f"--timeout={timeout}s"]
        flags += [f"--labels={name}={value}" for name, value in labels.items()]
        with self._scratch() as work, hiding_values(service):
            arguments = ("upgrade", *_release(work.directory, service), *flags)
            yield from self._run(work, *arguments, longest=timeout + _LONGEST)

    def uninstall(self, name: str, namespace: str, timeout: float) -> Task:
        flags = (f"--namespace={namespace}", "--ignore-not-found", f"--timeout={timeout}s")
        with self._scratch() as work:
            yield from self._run(work, "uninstall", name, *flags, longest=timeout + _LONGEST)

    def _output(self, service: RenderedService, command: str, *flags: str) -> bytes:
        with self._scratch() as work, hiding_values(service):
            finish(self._run(work, command, *_release(work.directory, service), *flags), self.clock)
            return (work.directory / "output").read_bytes()

    def _archive(self, work: Scratch, *arguments: str) -> bytes:
        """Run a command that leaves a chart's archive in the directory, and return that chart."""
        try:
            finish(self._run(work, *arguments), self.clock)
        except HelmFailed as error:
            # As Docker does, and only for a registry on this machine.
            if not (_LOOPBACK.match(arguments[-1]) and "HTTP response to HTTPS" in error.message):
                raise
            finish(self._run(work, arguments[0], "--plain-http", *arguments[1:]), self.clock)
        return _repacked(next(work.directory.glob("*.tgz")))

    @contextmanager
    def _scratch(self) -> Iterator[Scratch]:
        with scratch() as work:
            (kubeconfig := work.directory / "kubeconfig").touch(0o600)
            kubeconfig.write_text(json.dumps(self.kubeconfig or {}))
            yield work

    def _run(
        self, work: Scratch, *arguments: str, longest: float = _LONGEST
    ) -> Generator[float, None, None]:
        directory = work.directory
        environment = {k: v for k, v in os.environ.items() if not k.startswith(_IGNORED)}
        environment |= {
            "KUBECONFIG": str(directory / "kubeconfig"),
            "HELM_CACHE_HOME": str(directory),
        }
        environment |= {"KUBECACHEDIR": str(directory), "TMPDIR": str(directory)}
        deadline = self.clock.monotonic() + longest
        with (
            (directory / "output").open("wb") as output,
            (directory / "errors").open("wb") as errors,
            work.start(
                [binary("helm", self.listener), *arguments],
                cwd=directory,
                env=environment,
                stdout=output,
                stderr=errors,
            ) as process,
        ):
            while process.poll() is None:
                if self.clock.monotonic() > deadline:
                    raise HelmFailed(f"Helm did not finish in {longest:g}s")
                yield 0.02
        if process.returncode:
            said = complaint((directory / "errors").read_text("utf-8", "replace"))
            if names := said.partition("missing in charts/ directory: ")[2]:
                raise DependenciesMissing(f"Helm says: {said}", names.split(", "))
            raise HelmFailed(f"Helm says: {said}")


def _source(chart: str, repository: str) -> list[str]:
    """Return the arguments by which `helm pull` finds the chart."""
    if repository and not repository.startswith("oci://"):
        return ["--repo", repository, "--", chart]
    return ["--", f"{repository.rstrip('/')}/{chart}".lstrip("/")]


def _release(directory: Path, service: RenderedService) -> list[str]:
    (directory / "chart.tgz").write_bytes(gzip.compress(service.rendering.chart, 1))
    (directory / "values.json").write_bytes(json.dumps(service.values, ensure_ascii=False).encode())
    return [service.name, "./chart.tgz", f"--namespace={service.namespace}", "--values=values.json"]


def _repacked(archive: Path) -> bytes:
    """Return the chart's archive without times and owners, which differ from one checkout to the
    next.
    """
    result = io.BytesIO()
    try:
        with tarfile.open(archive) as source, tarfile.open(fileobj=result, mode="w") as target:
            for member in sorted(source.getmembers(), key=lambda each: each.name):
                if member.isfile():
                    plain = tarfile.TarInfo(member.name)
                    plain.size = member.size
                    target.addfile(plain, source.extractfile(member))
    except (tarfile.TarError, EOFError):
        raise HelmFailed(f"{archive.name} is neither a chart's directory nor its archive") from None
    return result.getvalue()
