"""Write out the defaults of the fields that a spec leaves unset."""

from __future__ import annotations

from typing import Any

from kubewright.registry import has_feature
from kubewright.spec.model.section import Section, fields_by_key, plain


def with_defaults(section: Section, cloud: str) -> dict[str, Any]:
    """Return the section as data, with every default that has an effect on this cloud."""
    model, found = type(section), {}
    for key, (name, _) in fields_by_key(model).items():
        value = _filled(getattr(section, name), cloud)
        applies = key not in model.features or has_feature(cloud, model.features[key])
        has_effect = applies and key not in model.inert and value not in (None, [], {})
        if has_effect or name in section.model_fields_set:
            found[key] = value
    return found


def _filled(value: object, cloud: str) -> object:
    if isinstance(value, Section):
        return with_defaults(value, cloud)
    if isinstance(value, list):
        return [_filled(item, cloud) for item in value]
    if isinstance(value, dict):
        return {key: _filled(value[key], cloud) for key in sorted(value)}
    return plain(value)
