"""A service: something that runs on the cluster, and is declared with it."""

import json
import re
from collections.abc import Callable, Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator

from kubewright.errors import Invalid
from kubewright.spec.document import UNKNOWN
from kubewright.spec.durations import parse_duration
from kubewright.spec.model.section import Section, option, required
from kubewright.spec.model.values import Duration, Text, Word, describe, matching, to_text
from kubewright.spec.yaml.origin import Origin
from kubewright.spec.yaml.scalars import Unquoted, typed

_LOWER_CASE = "lower-case letters, digits and dashes, with a letter or digit at each end"


def _passed_on(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _passed_on(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_passed_on(item) for item in value]
    return typed(value) if isinstance(value, Unquoted) else value


def _to_values(value: object) -> object:
    if isinstance(value, str):
        from kubewright.spec.yaml.kubernetes import read_all

        documents = read_all(value, Origin.USER) or [{}]
        value = documents[0] if len(documents) == 1 else documents
    if not isinstance(value, Mapping):
        raise Invalid("must be a map", "Write the keys and values themselves, as in a YAML file.")
    return _passed_on(value)


def _to_source(value: object) -> object:
    return _passed_on(value) if isinstance(value, Mapping) or value is UNKNOWN else _to_path(value)


def _to_path(value: object) -> str:
    if isinstance(value, Mapping):
        fix = "Write the path here. patches, images and namespace go beside this field."
        raise Invalid("must be a path, not a map", fix)
    if not (text := to_text(value)).strip():
        raise Invalid("is empty", "Write a path, relative to the manifest.")
    return text


def _to_patch(value: object) -> str:
    return json.dumps(_passed_on(value)) if isinstance(value, Mapping | list) else to_text(value)


def _check_timeout(text: str) -> str:
    if len(text) > 12 or not parse_duration(text):
        raise Invalid(f"{describe(text)} is no time to wait for", "Write it like 5m.")
    return text


def _check_variable(text: str) -> str:
    # It is not quoted, since it may be the variable's value.
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", text):
        raise Invalid("is not a variable's name", "Write it like DB_PASSWORD, with no $.")
    return text


def _check_keys(text: str) -> str:
    if "" in keys_of(text) or "[" in text:
        raise Invalid(f"{describe(text)} is not a path of keys", "Write it like db.password.")
    return text


def keys_of(path: str) -> list[str]:
    return [key.replace("\\.", ".") for key in re.split(r"(?<!\\)\.", path)]


def is_path(source: object) -> bool:
    """Return whether an entry of `manifests` names files, as opposed to an inline object."""
    return isinstance(source, str) and "\n" not in source and not source.startswith("{")


# Helm's limit for a release's name.
ServiceName = Annotated[
    Text,
    matching(r"[a-z0-9]([-a-z0-9]{0,51}[a-z0-9])?", "a name", f"Use up to 53 {_LOWER_CASE}."),
]
Namespace = Annotated[
    Text,
    matching(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", "a namespace", f"Use up to 63 {_LOWER_CASE}."),
]
FreeForm = Annotated[object, BeforeValidator(_to_values)]
"""A map whose keys another program defines, given as a map or as YAML text."""
Location = Annotated[str, BeforeValidator(_to_path)]
Repository = Annotated[
    Text,
    matching(
        r"(https?|oci)://[^\s/@]+(/\S*)?",
        "a repository's URL without a login",
        "Start it with https:// or oci://. Helm's own settings hold any login.",
    ),
]


class ValuesSource(Section):
    file: Location | None = option("A file of values.")
    sops: Location | None = option("A file of values that is encrypted with SOPS.")
    env: Annotated[Text, AfterValidator(_check_variable)] | None = option(
        "An environment variable that holds one value, which is a string."
    )
    path: Annotated[Text, AfterValidator(_check_keys)] | None = option(
        "With env, the value's keys, joined by dots. A dot within a key gets a backslash."
    )


class Helm(Section):
    chart: Location = required("Its name in the repository, an oci:// address, or a path.")
    repository: Repository | None = option("The URL of the chart's repository.")
    version: Word | None = option("The version of a chart that is not a path.")
    namespace: Namespace = option("The release's namespace, made if it is missing.", "default")
    values: FreeForm = option("The chart's values, as a map or as YAML text.")
    values_from: list[ValuesSource] = option(
        "Values from outside the manifest. Later entries win, and `values` wins over all.", []
    )

    @property
    def is_remote(self) -> bool:
        return bool(self.repository) or self.chart.startswith("oci://")


class Image(Section):
    name: Word = required("The image as the objects name it, with no tag.")
    new_name: Word | None = option("The name to use in its place.")
    new_tag: Word | None = option("The tag to use.")
    digest: Word | None = option("The digest to use.")


class Target(Section):
    group: Text | None = option("The objects' API group.")
    version: Text | None = option("The objects' API version.")
    kind: Text | None = option("The objects' kind.")
    name: Text | None = option("A regular expression for their whole name.")
    namespace: Text | None = option("Their namespace.")
    label_selector: Text | None = option("A selector for their labels.")
    annotation_selector: Text | None = option("A selector for their annotations.")


class Patch(Section):
    patch: Annotated[str, BeforeValidator(_to_patch)] | None = option(
        "A strategic merge patch or a JSON patch."
    )
    path: Location | None = option("A file that holds the patch.")
    target: Target | None = option("The objects to patch; if unset, the one that the patch names.")


class Service(Section):
    kustomize: Location | None = option("A directory with a kustomization, or a remote base's URL.")
    helm: Helm | None = option("A chart, installed as a release with the service's name.")
    manifests: list[Annotated[object, BeforeValidator(_to_source)]] | None = option(
        "Files and directories of objects, or the objects themselves, as maps or as YAML text."
    )
    channel: Word | None = option(
        "The URL or the path of a kOps channel, whose add-ons' objects it gets."
    )
    namespace: Namespace | None = option("A namespace for all its objects, made if it is missing.")
    images: list[Image] = option("Images to replace, as in a kustomization.", [])
    patches: list[Patch] = option("Patches to its objects, as in a kustomization.", [])
    depends_on: list[ServiceName] = option("Services that must be ready before this one.", [])
    timeout: Annotated[Duration, AfterValidator(_check_timeout)] = option(
        "The timeout for each of its steps, such as for its workloads.", "5m"
    )


def rewritten(spec: Mapping[str, Any], hide: Callable[[object], object]) -> dict[str, Any]:
    """Return a service's data, with `hide(value)` for each value that may hold a secret."""
    result = dict(spec)
    if "values" in spec.get("helm", {}):
        result["helm"] = spec["helm"] | {"values": hide(spec["helm"]["values"])}
    if "manifests" in spec:
        result["manifests"] = [each if is_path(each) else hide(each) for each in spec["manifests"]]
    if "patches" in spec:
        result["patches"] = [
            each | {"patch": hide(each["patch"])} if "patch" in each else each
            for each in spec["patches"]
        ]
    return result
