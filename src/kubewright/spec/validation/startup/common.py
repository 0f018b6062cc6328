"""The checks that apply to every component: flags, feature gates, durations, TLS and logging."""

import re
from collections.abc import Callable, Iterable, Iterator

from kubewright.errors import KubewrightError, Problem
from kubewright.spec.durations import DURATION, parse_duration
from kubewright.spec.model.components.component import Component, Flag, mark
from kubewright.spec.model.section import fields_by_key
from kubewright.spec.model.values import describe, nearest
from kubewright.spec.validation.startup import gates
from kubewright.spec.validation.startup.settings import Settings, Values

# Go's names, which are the same in every supported version.
CIPHER_SUITES = (
    "TLS_AES_128_GCM_SHA256",
    "TLS_AES_256_GCM_SHA384",
    "TLS_CHACHA20_POLY1305_SHA256",
    "TLS_ECDHE_RSA_WITH_3DES_EDE_CBC_SHA",
    "TLS_RSA_WITH_3DES_EDE_CBC_SHA",
    *(
        f"TLS_{exchange}_WITH_{cipher}"
        for exchange in ("ECDHE_ECDSA", "ECDHE_RSA", "RSA")
        for cipher in (
            "AES_128_CBC_SHA",
            "AES_128_CBC_SHA256",
            "AES_128_GCM_SHA256",
            "AES_256_CBC_SHA",
            "AES_256_GCM_SHA384",
            "RC4_128_SHA",
        )
    ),
    *(
        f"TLS_ECDHE_{key}_WITH_CHACHA20_POLY1305{digest}"
        for key in ("ECDSA", "RSA")
        for digest in ("", "_SHA256")
    ),
)
_FOR_HTTP2 = ("TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256", "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256")


def check(
    settings: Settings[Values], own: Callable[[Settings[Values]], Iterable[Problem]]
) -> Iterator[Problem]:
    """Run the common checks, and then the component's own."""
    yield from gates.check_names(settings)
    yield from gates.check_dependencies(settings)
    yield from _check_cipher_suites(settings)
    if settings.values.dump().get("logFormat") == "json":
        yield from gates.require(settings, "LoggingBetaOptions", "logFormat")
    # The component's own checks compare durations, so those must be readable first.
    unreadable = list(_check_fields(settings, settings.values, ()))
    yield from unreadable or own(settings)


def _check_fields(
    settings: Settings[Component], section: Component, path: tuple[str, ...]
) -> Iterator[Problem]:
    passed = section.flags()
    for key, (name, info) in fields_by_key(type(section)).items():
        value, flag = getattr(section, name), mark(info, Flag)
        if isinstance(value, Component):
            yield from _check_fields(settings, value, (*path, key))
        if flag and flag.name in passed:
            yield from settings.missing(
                f"{settings.component}-flag", flag.name, "flag", (*path, key)
            )
        if isinstance(value, str) and re.fullmatch(DURATION, value):
            try:
                parse_duration(value)
            except KubewrightError:
                fix = "Use less than 292 years, the most that Kubernetes can hold."
                yield settings.problem((*path, key), f"{value} is too long", fix)


def _check_cipher_suites(settings: Settings[Component]) -> Iterator[Problem]:
    written = settings.values.dump()
    suites = written.get("tlsCipherSuites", [])
    for index, suite in enumerate(suites):
        if suite not in CIPHER_SUITES:
            guess = nearest(suite, CIPHER_SUITES)
            yield settings.problem(
                ("tlsCipherSuites", index),
                f"{describe(suite)} is not a cipher suite that {settings.component} knows",
                f"Did you mean {guess}?" if guess else f"Use Go's names, like {_FOR_HTTP2[0]}.",
            )
    only_tls13 = written.get("tlsMinVersion") == "VersionTLS13"
    if suites and not only_tls13 and set(suites).isdisjoint(_FOR_HTTP2):
        yield settings.problem(
            "tlsCipherSuites",
            f"lacks the cipher suite that HTTP/2 requires, so {settings.component} would not start",
            f"Add {_FOR_HTTP2[0]}.",
        )
