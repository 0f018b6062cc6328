"""Print clusters, groups and machines as tables. A document that kOps wrote may lack any field."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from kubewright.cli.ui.output import say_table

if TYPE_CHECKING:
    from kubewright.lifecycle.engine import Instance

Data = Mapping[str, Any]


def say_clusters(clusters: Sequence[Data], states: Mapping[str, str] | None = None) -> None:
    rows = (
        (
            _at(cluster, "metadata", "name"),
            _at(cluster, "spec", "cloudProvider"),
            _at(cluster, "spec", "kubernetesVersion"),
            _joined([_at(subnet, "zone") for subnet in _subnets(cluster)]),
            *([states.get(_at(cluster, "metadata", "name"))] if states else []),
        )
        for cluster in clusters
    )
    say_table(("NAME", "CLOUD", "VERSION", "ZONES", *(["STATE"] if states else [])), rows)


def say_groups(groups: Sequence[Data]) -> None:
    rows = (
        (
            _at(group, "metadata", "name"),
            _at(group, "spec", "role"),
            _size(group, "minSize", "maxSize"),
            _size(group, "maxSize", "minSize"),
            _joined(_subnets(group)),
        )
        for group in groups
    )
    say_table(("NAME", "ROLE", "MIN", "MAX", "SUBNETS"), rows)


def say_instances(instances: "Sequence[Instance]") -> None:
    header = ("NAME", "GROUP", "ROLE", "ADDRESS", "RUNNING", "UP-TO-DATE", "READY")
    rows = []
    for instance in instances:
        data = instance_data(instance) | {"started": _age(instance.started)}
        # Like a stopped machine, it does not run and is not Ready, but nothing is wrong with it.
        data |= {"ready": "warmed"} if data.pop("warmed") else {}
        rows.append([value if value != "" else "-" for value in data.values()])
    say_table((*header, "ZONE", "TYPE", "AGE", "SPOT"), rows)


def _age(started: datetime | None) -> str:
    if started is None:
        return ""
    minutes = max(0, int((datetime.now(UTC) - started).total_seconds()) // 60)
    hours, days = minutes // 60, minutes // (24 * 60)
    return f"{days}d" if days > 1 else f"{hours}h" if hours > 1 else f"{minutes}m"


def instance_data(instance: "Instance") -> dict[str, Any]:
    return {
        "name": instance.name,
        "group": instance.group,
        "role": str(instance.role),
        "address": instance.address,
        "running": instance.running,
        "upToDate": instance.up_to_date,
        "ready": instance.ready,
        "zone": instance.zone,
        "machineType": instance.machine_type,
        "started": f"{instance.started:%Y-%m-%dT%H:%M:%SZ}" if instance.started else "",
        "spot": instance.spot,
        "warmed": instance.warmed,
    }


def _at(data: Any, *path: str) -> Any:
    for key in path:
        data = data.get(key) if isinstance(data, Mapping) else None
    return data


def _subnets(document: Data) -> list[Any]:
    subnets = _at(document, "spec", "subnets")
    return subnets if isinstance(subnets, list) else []


def _size(group: Data, *keys: str) -> object:
    if _at(group, "spec", "manager") == "Karpenter":
        return _at(group, "spec", keys[0])
    return next((size for key in keys if (size := _at(group, "spec", key)) is not None), 1)


def _joined(values: Sequence[object]) -> str:
    return ",".join(dict.fromkeys(str(value) for value in values if value))
