"""Take the add-ons' images from a mirror, and give their containers a proxy."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from kubewright.kube.client import Object

_WORKLOADS = ("DaemonSet", "Deployment", "Job", "StatefulSet")
# cert-manager starts pods with the image that this flag names.
_IMAGE_FLAG = "--acme-http01-solver-image="


@dataclass(frozen=True)
class ImageMirror:
    """`assets.containerProxy` and `assets.containerRegistry`, which name images as kOps does."""

    proxy: str = ""
    registry: str = ""

    def of(self, image: str) -> str:
        """Return the image's name in the mirror."""
        if any(image.startswith(f"{each}/") for each in (self.proxy, self.registry) if each):
            return image
        if self.proxy:
            host, slash, path = image.partition("/")
            has_host = slash and ("." in host or ":" in host)
            image = f"{self.proxy}/{path if has_host else image}"
        if self.registry:
            image = f"{self.registry}/{image.removeprefix('registry.k8s.io/').replace('/', '-')}"
        return image

    def rewrite(self, objects: Iterable[Object]) -> None:
        """Change the images of these objects in place."""
        for container in _containers(objects):
            container["image"] = self.of(container["image"])
            for index, argument in enumerate(container.get("args") or ()):
                if argument.startswith(_IMAGE_FLAG):
                    mirrored = self.of(argument.removeprefix(_IMAGE_FLAG))
                    container["args"][index] = _IMAGE_FLAG + mirrored


def image_reference(image: str) -> str:
    """Add the registry and the tag that a pod's image would get, since ctr adds neither."""
    registry, slash, rest = image.partition("/")
    if not slash or not (registry == "localhost" or "." in registry or ":" in registry):
        registry, rest = "docker.io", image
    if registry in ("docker.io", "index.docker.io"):
        registry, rest = "docker.io", rest if "/" in rest else f"library/{rest}"
    return f"{registry}/{rest}" if ":" in rest else f"{registry}/{rest}:latest"


def images_in(objects: Iterable[Object]) -> set[str]:
    found = set()
    for container in _containers(objects):
        flags = (each for each in container.get("args") or () if each.startswith(_IMAGE_FLAG))
        found |= {container["image"], *(each.removeprefix(_IMAGE_FLAG) for each in flags)}
    return found


def add_environment(objects: Iterable[Object], variables: Mapping[str, str]) -> None:
    """Give every container the variables that it does not set itself."""
    for container in _containers(objects) if variables else ():
        own = container.get("env") or []
        missing = sorted(variables.keys() - {each["name"] for each in own})
        container["env"] = own + [{"name": name, "value": variables[name]} for name in missing]


def _containers(objects: Iterable[Object]) -> Iterator[Object]:
    for workload in (each for each in objects if each["kind"] in _WORKLOADS):
        pod = workload["spec"]["template"]["spec"]
        yield from (*(pod.get("initContainers") or ()), *pod["containers"])
