"""Kubernetes clusters as code. docs/python.md describes the names that this module exports.

They are imported on first use, because the agent and `kubewright credential` import this package
too, and must start quickly. Every other module is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from kubewright.version import __version__

if TYPE_CHECKING:
    from kubewright import events
    from kubewright.api.cluster import StoredCluster
    from kubewright.api.manifest import LoadedManifest, load
    from kubewright.api.store import Store, open_store
    from kubewright.errors import Conflict, InvalidInput, KubewrightError, NotFound
    from kubewright.graph.data_loss import DataLossRefused
    from kubewright.graph.plan import Change, Plan
    from kubewright.lifecycle.options import ApplyOptions, ApplyResult, RollOptions


__all__ = [
    "ApplyOptions",
    "ApplyResult",
    "Change",
    "Conflict",
    "DataLossRefused",
    "InvalidInput",
    "KubewrightError",
    "LoadedManifest",
    "NotFound",
    "Plan",
    "RollOptions",
    "Store",
    "StoredCluster",
    "__version__",
    "events",
    "load",
    "open_store",
]

_MODULES = {
    "api.cluster": ("StoredCluster",),
    "api.manifest": ("LoadedManifest", "load"),
    "api.store": ("Store", "open_store"),
    "errors": ("Conflict", "InvalidInput", "KubewrightError", "NotFound"),
    "graph.data_loss": ("DataLossRefused",),
    "graph.plan": ("Change", "Plan"),
    "lifecycle.options": ("ApplyOptions", "ApplyResult", "RollOptions"),
}


def __getattr__(name: str) -> Any:
    if name == "events":
        return import_module(f"{__name__}.events")
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
