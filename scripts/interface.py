"""Lists what programs may rely on: commands, flags, fields, attributes and the Python API.

Run, it adds what is new to tests/promises/interface.txt. It never takes anything out.
"""

import dataclasses
import inspect
from collections.abc import Callable, Iterator
from pathlib import Path

import kubewright
from kubewright.cli.main import command_tree
from kubewright.provider.attributes import REFUSED
from kubewright.provider.kops.names import EARLIER, LATEST
from kubewright.provider.kops.provider import Kops
from kubewright.provider.kubewright import Kubewright
from kubewright.provider.protocol.schema import ListOf, MapOf, Object, Type, object_in
from kubewright.spec.model.kinds import KINDS
from kubewright.spec.model.section import Section, bare, fields_by_key, innermost, is_section

FILE = Path(__file__).parents[1] / "tests/promises/interface.txt"
Members = set[tuple[str, str]]
"""Each with its owner."""


def current() -> Members:
    found = set(_flags(command_tree(), "kubewright"))
    found |= set(_python_api())
    for kind, model in KINDS.items():
        found |= set(_fields(model, kind))
    providers = {"kubewright": Kubewright(), f"kops-{LATEST}": Kops(LATEST)}
    for title, provider in providers.items():
        found |= set(_attributes(provider.schema, f"{title} provider"))
        for kind in ("resources", "data_sources", "ephemerals"):
            for name, handler in getattr(provider, kind).items():
                found |= set(_attributes(handler.schema, f"{title} {kind} {name}"))
    # All that is nested is the same in both.
    earlier, owner = Kops(EARLIER).resources["kops_cluster"].schema, f"kops-{EARLIER} kops_cluster"
    return found | {each for each in _attributes(earlier, owner) if each[0] == owner}


def pinned() -> Members:
    lines = (line.partition(": ") for line in FILE.read_text().splitlines())
    return {(owner, member) for owner, _, members in lines for member in members.split()}


def _python_api() -> Iterator[tuple[str, str]]:
    for name in kubewright.__all__:
        yield "python kubewright", name
        public = getattr(kubewright, name)
        if inspect.isfunction(public):
            yield from _parameters(public, f"python {name}")
        elif dataclasses.is_dataclass(public):
            yield from ((f"python {name}", field.name) for field in dataclasses.fields(public))
    for kind in (kubewright.Store, kubewright.StoredCluster, kubewright.LoadedManifest):
        for name, member in inspect.getmembers(kind):
            if not name.startswith("_"):
                yield f"python {kind.__name__}", name
                if callable(member):
                    yield from _parameters(member, f"python {kind.__name__}.{name}")


def _parameters(function: Callable[..., object], path: str) -> Iterator[tuple[str, str]]:
    return ((path, name) for name in inspect.signature(function).parameters if name != "self")


def _flags(command: object, path: str) -> Iterator[tuple[str, str]]:
    for parameter in getattr(command, "params", ()):
        names = [each for each in parameter.opts + parameter.secondary_opts if each[0] == "-"]
        yield from ((path, name) for name in names or [parameter.name.upper()])
    for name, child in getattr(command, "commands", {}).items():
        yield from _flags(child, f"{path} {name}")


def _fields(model: type[Section], path: str) -> Iterator[tuple[str, str]]:
    for key, (_, info) in fields_by_key(model).items():
        yield path, key
        if is_section(inner := innermost(bare(info.annotation))):
            yield from _fields(inner, f"{path}.{key}")


def _attributes(kind: Object, path: str) -> Iterator[tuple[str, str]]:
    for name, attribute in kind.attributes.items():
        if attribute is not REFUSED:
            yield path, f"{name}={_spelled(attribute.type)}" + ("{}" if attribute.block else "")
            # Those of a data source, and of `redacted`, repeat the resource's own.
            repeats = "data_sources kops" in path or path.endswith(".redacted")
            if (inner := object_in(attribute.type)) and not repeats:
                yield from _attributes(inner, f"{path}.{name}")


def _spelled(kind: Type) -> str:
    if isinstance(kind, ListOf | MapOf):
        return f"{type(kind).__name__.removesuffix('Of').lower()}({_spelled(kind.element)})"
    return "object" if isinstance(kind, Object) else kind.value


if __name__ == "__main__":
    by_owner: dict[str, list[str]] = {}
    for owner, member in sorted(current() | pinned()):
        by_owner.setdefault(owner, []).append(member)
    FILE.write_text("".join(f"{owner}: {' '.join(each)}\n" for owner, each in by_owner.items()))
