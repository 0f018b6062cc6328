"""The JSON Schema of a plan, as `-o json` prints it."""

from __future__ import annotations

from typing import Any

from kubewright.graph.plan import Action, Disruption, Risk


def _text(description: str) -> dict[str, Any]:
    return {"type": "string", "description": description}


def _list(items: dict[str, Any], description: str) -> dict[str, Any]:
    return {"type": "array", "items": items, "description": description}


def _object(**properties: dict[str, Any]) -> dict[str, Any]:
    # Further keys are allowed, since a later release may add some.
    return {"type": "object", "properties": properties, "required": list(properties)}


def plan_schema() -> dict[str, Any]:
    string = {"type": "string"}
    difference = _object(
        field=_text("The field's path."),
        old={"description": "Its present value, or null if it is unset."},
        new={"description": "Its value after the apply, or null if it is unset."},
    )
    data_loss = _object(
        name=_text("The object, as --allow-data-loss takes it."),
        reason=_text("How it loses its data."),
        claims=_list(string, "The claims and volumes that go with it."),
        objects=_list(string, "The other objects that go with it."),
    )
    change = _object(
        action={"enum": list(Action)},
        kind=_text("The kind of the resource or the object."),
        name=_text("Its name."),
        differences=_list(difference, "The fields that change."),
        disruption={"enum": list(Disruption)},
        effect=_text("The disruption in words."),
        service=_text("The service that it belongs to, if any."),
        data_loss=data_loss | {"type": ["object", "null"]},
        risks=_list({"enum": list(Risk)}, "What a reviewer should look at."),
    )
    plan = _object(
        cluster=_text("The cluster's name."),
        changes=_list(change, "What an apply would change."),
        warnings=_list(string, "What the preview warns of."),
        unobserved=_text("What could not be compared and why, if anything."),
    )
    secrets = "The secret values that a read-only preview did not compare, if there are any."
    plan["properties"]["not_compared"] = _list(string, secrets)
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "Plan", **plan}
