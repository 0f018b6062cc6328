"""Check a component's feature gates against those of its Kubernetes version."""

from collections.abc import Iterator

from kubewright.errors import Problem
from kubewright.spec.model.components.component import Component
from kubewright.spec.model.section import CONVERT
from kubewright.spec.validation.startup import facts
from kubewright.spec.validation.startup.settings import Settings

_ALL_OF_STAGE = {"alpha": "AllAlpha", "beta": "AllBeta"}
# Until 1.35 gave gates declared dependencies, the API server checked these itself.
_API_SERVER_NEEDS = {
    32: {
        "AuthorizeNodeWithSelectors": "AuthorizeWithSelectors",
        "UnknownVersionInteroperabilityProxy": "StorageVersionAPI",
    },
    33: {"AuthorizeNodeWithSelectors": "AuthorizeWithSelectors"},
}


def _given(settings: Settings[Component]) -> dict[str, bool]:
    written = settings.values.dump().get("featureGates", {})
    return {name: value.lower() == "true" for name, value in written.items()}


def enabled(settings: Settings[Component], gate: str) -> bool:
    """Return whether a gate that the checks rely on is on. One that is gone went GA."""
    given = _given(settings)
    if (cell := facts.known("gate", settings.minor).get(gate)) is None:
        return True
    stage, default, *locked = cell.split()
    if locked:
        return default == "on"
    return given.get(gate, given.get(_ALL_OF_STAGE.get(stage, ""), default == "on"))


def check_names(settings: Settings[Component]) -> Iterator[Problem]:
    """Report gates that the version lacks, or has locked to the other value."""
    for name, value in _given(settings).items():
        if name in _ALL_OF_STAGE.values():
            continue
        path = ("featureGates", name)
        yield from settings.missing("gate", name, "feature gate", path)
        cell = facts.known("gate", settings.minor).get(name, "")
        if cell.endswith("locked") and value != enabled(settings, name):
            message = (
                f"Kubernetes 1.{settings.minor} locks this feature gate to "
                f"{str(not value).lower()}, so {settings.component} would not start"
            )
            yield settings.problem(path, message, f"Remove it: it has no other value. {CONVERT}")


def check_dependencies(settings: Settings[Component]) -> Iterator[Problem]:
    """Report each gate that is on while one that it depends on is off."""
    needs = facts.known("gate-needs", settings.minor)
    if settings.component == "kube-apiserver":
        needs = needs | _API_SERVER_NEEDS.get(settings.minor, {})
    given = _given(settings)
    for gate, dependencies in needs.items() if given else ():
        for needed in dependencies.split():
            if enabled(settings, gate) and not enabled(settings, needed):
                culprit = next((each for each in (needed, gate) if each in given), None)
                yield settings.problem(
                    ("featureGates", culprit) if culprit else "featureGates",
                    f"in Kubernetes 1.{settings.minor}, {gate} is on and depends on {needed}, "
                    f"which is off, so {settings.component} would not start",
                    f"Set {needed} to true, or {gate} to false.",
                )


def require(settings: Settings[Component], gate: str, field: str) -> Iterator[Problem]:
    """Report a field that the component takes only while the gate is on."""
    if not enabled(settings, gate):
        yield settings.problem(
            field,
            f"needs the feature gate {gate}, which is off, so {settings.component} would not start",
            f'Set featureGates: {{{gate}: "true"}} beside it, or remove it.',
        )


def keep_on(settings: Settings[Component], gate: str, reason: str) -> Iterator[Problem]:
    """Report a gate that is off although the configuration that Kubewright writes needs it."""
    if not enabled(settings, gate):
        path = ("featureGates", gate) if gate in _given(settings) else "featureGates"
        yield settings.problem(path, f"{gate} cannot be off: {reason}", f"Set {gate} to true.")
