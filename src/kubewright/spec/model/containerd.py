"""The containerd section."""

import tomllib
from typing import Annotated, Any, Literal

from pydantic import AfterValidator

from kubewright.errors import Invalid
from kubewright.registry.features import Feature
from kubewright.spec.model.add_on_values import Image
from kubewright.spec.model.aws.values import Package
from kubewright.spec.model.section import CONVERT, Section, needs, nested, not_yet, option, refuse
from kubewright.spec.model.values import Boolean, Text, Word, describe, matching

Registry = Annotated[
    Text,
    matching(
        r"\*|[A-Za-z0-9][-A-Za-z0-9.]*(:[0-9]+)?",
        "a registry's host",
        "Write it like docker.io or registry.example.com:5000, or * for every registry.",
    ),
]
MirrorUrl = Annotated[
    Text,
    matching(
        r"""https?://[^\s/"'\\]+[^\s"'\\]*""", "a URL", "Write it like https://mirror.example.com."
    ),
]
Release = Annotated[
    Text, matching(r"2\.[0-9]+\.[0-9]+", "a 2.x release", f"Write it like 2.1.5. {CONVERT}")
]


def key_path(key: str) -> tuple[str, ...]:
    """Return the parts of a dotted TOML key."""
    found: Any = tomllib.loads(f"{key} = 0")
    parts: list[str] = []
    while isinstance(found, dict):
        ((part, found),) = found.items()
        parts.append(part)
    return tuple(parts)


def _check_key(key: str) -> str:
    try:
        key_path(key)
    except ValueError:
        fix = """Write it like plugins."io.containerd.cri.v1.images".max_concurrent_downloads."""
        raise Invalid(f"{describe(key)} is not a TOML key", fix) from None
    return key


def _check_toml(text: str) -> str:
    try:
        tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise Invalid(f"is not TOML: {error}", "Give a whole config.toml.") from None
    return text


class NvidiaGpu(Section):
    enabled: Boolean = option(
        "Whether groups with NVIDIA GPUs get its driver and runtime. It is experimental.", False
    )
    package: Package | None = option(
        "The driver's package, for an image that has none; if unset, Ubuntu's of the stored branch."
    )
    image: Image | None = option("The device plugin's image. Only the Cluster can set it.")

    refused = not_yet(
        "dcgmExporter",
        "it has no add-on",
        "Install NVIDIA's chart as one of `services`.",
        unless_disabled=True,
    )


class Containerd(Section):
    registry_mirrors: dict[Registry, list[MirrorUrl]] = option(
        "For each registry, the mirrors to try before it, in order.", {}
    )
    log_level: Literal["trace", "debug", "info", "warn", "error", "fatal", "panic"] | None = option(
        "The least severe messages that containerd logs."
    )
    version: Release | None = option("The release; if unset, the one that was stored at creation.")
    sandbox_image: Word | None = option("The pause image.")
    config_additions: dict[Annotated[Text, AfterValidator(_check_key)], Text] = option(
        "Settings by their dotted key in config.toml, of version 2 or later.", {}
    )
    config_override: Annotated[Text, AfterValidator(_check_toml)] | None = option(
        "A whole config.toml, in place of Kubewright's."
    )
    nvidia_gpu: NvidiaGpu = nested(NvidiaGpu, "NVIDIA's GPUs, for pods.", key="nvidiaGPU")

    secret = ("configAdditions", "configOverride")
    features = needs(
        Feature.SYSTEMD_HOSTS, "configAdditions configOverride sandboxImage version"
    ) | needs(Feature.EC2, "nvidiaGPU")
    refused = (
        not_yet(
            "gvisor",
            "its runtime is not installed",
            "Use an image that has it, and name it in configAdditions.",
            unless_disabled=True,
        )
        | not_yet(
            "installCriCtl installNerdCtl", "only ctr is installed", "Install it with a hook."
        )
        | not_yet("nri selinuxEnabled", "it has no field", "Use configAdditions.")
        | not_yet(
            "packages runc skipInstall",
            "nodes always install upstream's releases",
            "Use version, and assets.fileRepository for builds of your own.",
        )
        | not_yet(
            "useECRCredentialsForMirrors",
            "the kubelet gets a login only for images that name ECR",
            "Name ECR in the images, and set iam.allowContainerRegistry.",
        )
        | refuse(
            "address root state",
            "Kubewright lays out each node's directories and sockets",
            instead="For another disk, mount it on /var/lib/containerd with volumeMounts.",
        )
    )
