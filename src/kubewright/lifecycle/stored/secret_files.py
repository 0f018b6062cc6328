"""Read the files that `create secret` is given. No message quotes them."""

from __future__ import annotations

import base64
import binascii
import configparser
import re
from typing import Any

from kubewright.applier.documents import read_file
from kubewright.errors import Invalid
from kubewright.pki.encryption import KEYED_PROVIDERS, KIND

_KEY_BYTES = {"aescbc": (16, 24, 32), "aesgcm": (16, 24, 32), "secretbox": (32,)}
_ACCESS_KEY = ("aws_access_key_id", "aws_secret_access_key")
_EXAMPLE = "Write it as Kubernetes' page on encrypting data at rest shows."
_RESOURCE = re.compile(r"\*\.\*|\*\.[-a-z0-9.]*|[a-z0-9][-a-z0-9.]*")


def docker_config(content: bytes) -> dict[str, Any]:
    config = _one_map(content)
    logins = config.get("auths")
    if not isinstance(logins, dict) or not any(
        isinstance(each, dict) and (each.get("auth") or each.get("password"))
        for each in logins.values()
    ):
        raise Invalid(
            "has no login under auths",
            "Give a config.json that `docker login` wrote without a credential helper.",
        )
    return {"auths": logins}


def backup_credentials(content: bytes) -> str:
    """Return the `default` profile of an AWS credentials file, with only what a host needs."""
    fix = "Give a [default] section with aws_access_key_id and aws_secret_access_key."
    parser = configparser.ConfigParser(interpolation=None)
    try:
        parser.read_string(content.decode("utf-8-sig"))
        profile = dict(parser["default"])
    except (configparser.Error, KeyError, UnicodeDecodeError):
        raise Invalid("is not an AWS credentials file in UTF-8", fix) from None
    if not all(map(profile.get, _ACCESS_KEY)):
        raise Invalid("has no access key", fix)
    if profile.keys() - {*_ACCESS_KEY, "region", "endpoint_url"}:
        fix = "Beside the access key, it may only have region and endpoint_url."
        raise Invalid("has a setting that hosts cannot use", fix)
    if not all(re.fullmatch(r"[!#-&(-~]+", value) for value in profile.values()):
        fault = "has a value that is empty, or holds a space, a quote or a letter outside ASCII"
        raise Invalid(fault, "Write each with no quotes and no comment, on a line of its own.")
    return "[default]\n" + "".join(f"{key} = {profile[key]}\n" for key in sorted(profile))


def encryption_config(content: bytes) -> dict[str, Any]:
    """Return the configuration, unless an API server would refuse to start with it."""
    config = _one_map(content)
    # kOps' own page has the kind that Kubernetes used before 1.13.
    if config.get("kind") not in (KIND, "EncryptionConfig"):
        raise Invalid(f"is not an {KIND}", _EXAMPLE)
    entries, seen = _items(config, "resources", "resources"), list[str]()
    for index, entry in enumerate(entries):
        at = f"resources[{index}]"
        _only(entry, ("resources", "providers"), at)
        for name in _items(entry, "resources", f"{at}.resources"):
            if not isinstance(name, str) or not _RESOURCE.fullmatch(name):
                raise Invalid(f"has a bad name in {at}.resources", "Write it like secrets.")
            if {"*.*", f"*.{name.partition('.')[2]}"}.intersection(seen):
                raise Invalid(f"has {name} after a wildcard that covers it", "Put it first.")
            seen.append(name)
        for place, provider in enumerate(_items(entry, "providers", f"{at}.providers")):
            _check_provider(provider, f"{at}.providers[{place}]")
    return {"kind": KIND, "resources": entries}


def _check_provider(provider: Any, at: str) -> None:
    _only(provider, (*KEYED_PROVIDERS, "identity", "kms"), at)
    if len(provider) != 1:
        raise Invalid(f"needs exactly one provider in {at}", "Start each with a dash.")
    ((kind, settings),) = provider.items()
    if kind == "identity":
        provider[kind] = {}
    elif kind == "kms":
        _only(settings, ("apiVersion", "cachesize", "endpoint", "name", "timeout"), f"{at}.kms")
        if settings.get("apiVersion") != "v2" or not {"name", "endpoint"} <= settings.keys():
            raise Invalid(f"needs a name, an endpoint and apiVersion v2 in {at}.kms", _EXAMPLE)
    else:
        _only(settings, ("keys",), f"{at}.{kind}")
        for number, key in enumerate(_items(settings, "keys", f"{at}.{kind}.keys")):
            _check_key(key, _KEY_BYTES[kind], f"{at}.{kind}.keys[{number}]")


def _check_key(key: Any, sizes: tuple[int, ...], at: str) -> None:
    _only(key, ("name", "secret"), at)
    if not key.get("name"):
        raise Invalid(f"has no name in {at}", _EXAMPLE)
    key["name"] = str(key["name"])
    try:
        size = len(base64.b64decode(str(key.get("secret")).strip(), validate=True))
    except (binascii.Error, ValueError):
        size = 0
    if size not in sizes:
        raise Invalid(
            f"has a secret in {at} that is not {' or '.join(map(str, sizes))} bytes in base64",
            "Make one with: head -c 32 /dev/urandom | base64",
        )


def _one_map(content: bytes) -> dict[str, Any]:
    documents = [each for each in read_file(content) if each is not None]
    if len(documents) != 1 or not isinstance(documents[0], dict):
        raise Invalid("must hold one document, which is a map", "Check that it is the right file.")
    return documents[0]


def _items(holder: dict[str, Any], key: str, at: str) -> list[Any]:
    if not (found := holder.get(key)) or not isinstance(found, list):
        raise Invalid(f"needs a list in {at}", _EXAMPLE)
    return found


def _only(value: Any, keys: tuple[str, ...], at: str) -> None:
    if not isinstance(value, dict) or value.keys() - set(keys):
        raise Invalid(f"may have only {', '.join(keys)} in {at}", _EXAMPLE)
