"""Import a registered cloud's implementation, and with it the cloud's SDK."""

from __future__ import annotations

from pkgutil import resolve_name

from kubewright.clouds.cloud import Cloud
from kubewright.errors import KubewrightError
from kubewright.registry import CLOUDS, descriptor_of


def cloud_class(name: str) -> type[Cloud]:
    """Return the cloud's class, or raise an error that names the extra to install."""
    try:
        found: type[Cloud] = resolve_name(f"{CLOUDS[name]}.cloud:{descriptor_of(name).cloud_class}")
    except ModuleNotFoundError as error:
        raise KubewrightError(
            f"The {name} cloud needs {error.name}, which is not installed.",
            fix=f"In your clone of Kubewright, run:\n  pip install -c constraints.txt '.[{name}]'",
        ) from None
    return found
