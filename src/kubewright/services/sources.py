"""Render a service from the files, the chart or the objects that its spec names."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from kubewright.applier.documents import as_objects, read_file, read_objects, with_data_only
from kubewright.applier.hidden_fields import find_hidden, identity, values_of
from kubewright.applier.objects import title_of
from kubewright.applier.secrets import Redactor, names_of, private_values
from kubewright.errors import Invalid, InvalidInput
from kubewright.kube.client import Object
from kubewright.services import kustomize
from kubewright.services.channels import channel_objects
from kubewright.services.chart_archive import Files
from kubewright.services.chart_contents import EmptyChart, template_contents
from kubewright.services.chart_dependencies import packaged
from kubewright.services.chart_values import check_aliases
from kubewright.services.helm import Helm, HelmFailed
from kubewright.services.rendering import RenderedService, Rendering
from kubewright.services.secret_inputs import Placeholders, SecretInputs, SecretMissing
from kubewright.services.values_from import from_file, from_variable, merged
from kubewright.spec.loader import files_in
from kubewright.spec.manifest import Manifest
from kubewright.spec.model.services import ValuesSource, is_path
from kubewright.spec.yaml.origin import Origin

_REMOTE = re.compile(r"\w+://|git@|git::|github\.com/")
_LOOKS_AT_CLUSTER = re.compile(rb"\.Capabilities\.APIVersions|\blookup ")
_REMOVE = "To delete all that the service has, remove the service."
_WHAT_IS_READ = "Only .yaml, .yml and .json files are read, and no subdirectories."
_CORRECT = "Correct the chart, its version or its values."
_DEPENDS_ON = (
    "If it demands an API such as a CRD, name the service that installs that in dependsOn: "
    "without one, a chart is first rendered with no cluster to look at."
)


class SourceMissing(InvalidInput):
    """The files or the secrets are not on this machine."""


class ServiceSource:
    def __init__(self, manifest: Manifest, name: str, helm: Helm) -> None:
        self._manifest, self._name, self._helm = manifest, name, helm
        self._service = manifest.cluster.services[name]
        self._inputs = SecretInputs(helm.listener)

    def chart(self, stored_chart: Callable[[], Files]) -> bytes:
        """Return the service's chart, if it has one."""
        if not (chart := self._service.helm):
            return b""
        with self._blaming("helm"):
            path = Path() if chart.is_remote else self._path(chart.chart, "helm", "chart")
            if not chart.is_remote and path.is_dir():
                check_aliases(path)
                return packaged(self._helm, path, stored_chart)
            return self._helm.fetch(chart, path)

    def render(self, chart: bytes, kubernetes: str) -> Rendering:
        self._inputs = inputs = SecretInputs(self._helm.listener)
        found = replace(self._render(kubernetes), chart=chart)
        if not inputs.is_used:
            return found
        public = self.render_without_secrets(b"", kubernetes)
        return replace(found, secrets=sorted(set(inputs.values)), without_secrets=public)

    def render_without_secrets(self, chart: bytes, kubernetes: str) -> Rendering:
        """Render with placeholders. `version` changes with the ciphertext of the SOPS files."""
        self._inputs = inputs = Placeholders(self._helm.listener)
        found = self._render(kubernetes)
        return replace(found, chart=chart, version=inputs.ciphertexts_hash)

    @property
    def _may_be_empty(self) -> bool:
        """Whether objects are missing because even their names are encrypted."""
        return isinstance(self._inputs, Placeholders) and self._inputs.is_used

    def _render(self, kubernetes: str) -> Rendering:
        service = self._service
        if service.helm:
            return Rendering(values=self._values(service.helm.values_from))
        texts = [self._patch_text(index) for index in range(len(service.patches))]
        patches = [each for index, text in enumerate(texts) for each in self._patch(index, text)]
        if service.kustomize:
            with self._blaming("kustomize"):
                return self._kustomized(service.kustomize, texts, patches)
        if location := service.channel:
            with self._blaming("channel"):
                place = location if "://" in location else str(self._path(location, "channel"))
                if not (objects := channel_objects(place, kubernetes)):
                    raise Invalid(f"has no objects for Kubernetes {kubernetes}", _REMOVE)
                return self._overlaid([(objects, True)], texts, patches)
        with self._blaming("manifests"):
            entries = enumerate(service.manifests or ())
            found = [(self._entry(index, entry), is_path(entry)) for index, entry in entries]
            return self._overlaid(found, texts, patches)

    def check_chart(self, rendering: Rendering, version: str) -> None:
        """Render a chart with no cluster, to find its mistakes before anything is changed."""
        if not self._service.helm:
            return
        service = RenderedService(self._name, self._service, rendering)
        hint = _DEPENDS_ON if b".Capabilities.APIVersions" in rendering.chart else ""
        with self._blaming("helm", hint=hint):
            try:
                template_contents(self._helm, version, service, None)
            # One that depends on other services may rightly fail, or be empty, without them.
            except HelmFailed:
                if not self._service.depends_on:
                    raise
            except EmptyChart as error:
                if not (self._service.depends_on and _LOOKS_AT_CLUSTER.search(rendering.chart)):
                    raise Invalid(error.message, f"{error.fix} {hint}".strip()) from None

    def check_subdirectories(self, dropped: Collection[tuple[str, str]]) -> None:
        """Refuse to drop an object, given by kind and name, whose file moved to a subdirectory."""
        for index, entry in enumerate(self._service.manifests or ()):
            if not is_path(entry):
                continue
            with self._blaming("manifests", index):
                for file, body in _in_subdirectories(self._path(str(entry), "manifests", index)):
                    if identity(body) in dropped:
                        raise Invalid(
                            f"{title_of(body)} would be deleted: it is now in {file}, "
                            "and subdirectories are not read",
                            "Add that subdirectory to manifests, or move the file back. "
                            "To delete the object, take the file out of this directory.",
                        )

    def _values(self, sources: Sequence[ValuesSource]) -> Object:
        values, problems = dict[str, Any](), list[InvalidInput]()
        for index, source in enumerate(sources):
            try:
                values = merged(values, self._values_of(source, "helm", "valuesFrom", index))
            except InvalidInput as error:
                problems.append(error)
        if problems:
            only_missing = all(isinstance(each, SourceMissing) for each in problems)
            kind = SourceMissing if only_missing else InvalidInput
            raise kind([problem for each in problems for problem in each.problems])
        return values

    def _values_of(self, source: ValuesSource, *at: str | int) -> Object:
        if source.env:
            with self._blaming(*at):
                return from_variable(source, self._inputs)
        path = self._path(str(source.file or source.sops), *at)
        with self._blaming(*at, about=f"{path}: "):
            return from_file(source, path.read_bytes(), self._inputs)

    def _kustomized(self, base: str, texts: list[bytes], patches: list[Any]) -> Rendering:
        place = base if _REMOTE.match(base) else self._path(base, "kustomize")
        secrets: Iterable[Any] = ()
        with ExitStack() as cleanup:
            if isinstance(place, Path):
                from kubewright.services.kustomization import Kustomization

                kustomization = Kustomization(place, self._inputs.opened)
                place = cleanup.enter_context(kustomization.decrypted())
                secrets = kustomization.secrets()
            objects = self._build(place, texts, patches, secrets)
        if not objects and not self._may_be_empty:
            raise Invalid("renders no objects", f"Check the kustomization's resources. {_REMOVE}")
        return Rendering(objects, hidden=find_hidden(objects, [], [], patches))

    def _overlaid(
        self, found: list[tuple[list[Object], bool]], texts: list[bytes], patches: list[Any]
    ) -> Rendering:
        """Render lists of objects, each given with whether it was read from a file."""
        if not (objects := [body for bodies, _ in found for body in bodies]):
            if self._may_be_empty:
                return Rendering()
            raise Invalid("is empty", f"List its files or objects. {_REMOVE}")
        inline = [body for bodies, in_file in found if not in_file for body in bodies]
        in_files = [body for bodies, in_file in found if in_file for body in bodies]
        if not kustomize.has_overlay(self._service):
            objects = list(map(with_data_only, objects))
        else:
            secrets = chain(private_values(in_files), *map(values_of, inline))
            if not (objects := self._build(objects, texts, patches, secrets)):
                raise Invalid("renders no objects", f"Check its patches. {_REMOVE}")
        return Rendering(objects, hidden=find_hidden(objects, inline, in_files, patches))

    def _build(
        self,
        base: Path | str | list[Object],
        texts: list[bytes],
        patches: list[Any],
        secrets: Iterable[Any],
    ) -> list[Object]:
        try:
            built = kustomize.build(base, self._service, texts, self._helm.listener)
        except Invalid as error:
            names = names_of(base) if isinstance(base, list) else ()
            redactor = Redactor(
                chain(secrets, self._inputs.values, *map(values_of, patches)), names
            )
            raise Invalid(redactor.hide(error.message), error.fix) from None
        return list(map(with_data_only, read_objects(built)))

    def _entry(self, index: int, entry: object) -> list[Object]:
        at, objects = ("manifests", index), list[Object]()
        with self._blaming(*at):
            if not is_path(entry):
                is_text = isinstance(entry, str)
                objects += read_objects(str(entry), Origin.USER) if is_text else as_objects([entry])
                if not objects:
                    raise Invalid("has no objects", "Write them here, or remove this entry.")
                return objects
            path = self._path(str(entry), *at)
            for file in files_in(str(path)):
                with self._blaming(*at, about=f"{file}: "):
                    objects += as_objects(read_file(self._inputs.opened(Path(file).read_bytes())))
            if not objects and not self._may_be_empty:
                fix = f"{_WHAT_IS_READ} " if path.is_dir() else ""
                raise Invalid(f"{path} has no objects", f"{fix}Restore them, or remove this entry.")
        return objects

    def _patch_text(self, index: int) -> bytes:
        patch, at = self._service.patches[index], ("patches", index, "path")
        with self._blaming(*at):
            if patch.path:
                return self._inputs.opened(self._path(patch.path, *at).read_bytes())
        return (patch.patch or "").encode()

    def _patch(self, index: int, text: bytes) -> list[Any]:
        path = self._service.patches[index].path
        with self._blaming("patches", index, about=f"{path}: " if path else ""):
            return read_file(text)

    def _path(self, written: str, *at: str | int) -> Path:
        field = ("spec", "services", self._name, *at)
        file = self._manifest.sources["Cluster", self._manifest.name].origin(field)[0].file
        path = Path(file).parent / written
        if not path.exists():
            fix = "Paths are relative to the manifest. Correct it, or apply from the checkout."
            if re.search(r":\s|=", written):
                # It is YAML in the place of a path, and may hold a secret.
                path, fix = Path("the path"), f"{fix} YAML text needs more than one line."
            problem = self._manifest.problem(f"{path} does not exist", fix, path=field)
            raise SourceMissing([problem])
        return path

    @contextmanager
    def _blaming(self, *at: str | int, about: str = "", hint: str = "") -> Iterator[None]:
        kind = InvalidInput
        try:
            yield
        except Invalid as error:
            kind = SourceMissing if isinstance(error, SecretMissing) else InvalidInput
            message, fix = error.message, error.fix
        except HelmFailed as error:
            message, fix = error.message, error.fix or f"{_CORRECT} {hint}".strip()
        except OSError as error:
            message, fix = f"cannot be read: {error.strerror}", "Check it, and its permissions."
        else:
            return
        field = ("spec", "services", self._name, *at)
        message = Redactor(self._inputs.values).hide(message) if self._inputs.values else message
        raise kind([self._manifest.problem(about + message, fix, path=field)])


def _in_subdirectories(directory: Path) -> Iterator[tuple[str, Object]]:
    """Yield each object below the directory's own files, with its file."""
    for parent, subdirectories, _ in os.walk(directory):
        subdirectories[:] = sorted(name for name in subdirectories if not name.startswith("."))
        for name in subdirectories:
            for file in files_in(str(Path(parent, name))):
                # These files are no part of the service, so they may hold anything.
                with suppress(Invalid, OSError):
                    yield from ((file, body) for body in read_objects(Path(file).read_bytes()))
