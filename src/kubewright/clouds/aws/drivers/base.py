"""The base of all AWS drivers: one listing for each kind, references, tags and comparison."""

from __future__ import annotations

import threading
from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, ClassVar, TypeVar

from kubewright.clock import wait_until
from kubewright.clouds.aws import inventory, tag_names
from kubewright.clouds.aws.api import Aws, Raw, tag_list, tags_of
from kubewright.clouds.aws.model.context import ModelContext
from kubewright.errors import Conflict
from kubewright.graph.plan import differences
from kubewright.graph.resources import Attributes, DeletingDriver, Driver, Resource
from kubewright.graph.values import Json, Map, Ref

NOT_YET = ("NotFound", "NoSuchEntity")
"""What was made a moment ago may be unknown to the next call."""
GONE = ("NoSuchEntity",)
"""IAM's one code for everything that does not exist."""
IN_USE = ("DependencyViolation", "InUse", "DeleteConflict", "ScalingActivityInProgress")

_OUR_TAGS = ("kubewright/", "k8s.io/cluster-autoscaler/", "k8s.io/role/", "kubernetes.io/role/")
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def each_of(work: Callable[[_Item], _Result], items: Iterable[_Item]) -> list[_Result]:
    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(work, items))


def pick(raw: Raw, keys: str) -> Raw:
    return {key: raw[key] for key in keys.split() if raw.get(key) is not None}


class ResourceCache:
    """The cluster's resources. Each kind is listed once, and updated as it is changed."""

    def __init__(
        self,
        aws: Aws,
        context: ModelContext,
        resources: Sequence[Resource],
        kinds: Iterable[type[AwsDeletingDriver]],
    ) -> None:
        self.aws, self.context = aws, context
        self.existing_vpcs: set[str] = set()
        """Further ones in which what Kubernetes made under the cluster's name is its own."""
        self.desired: dict[str, dict[str, Attributes]] = {}
        for resource in resources:
            self.desired.setdefault(resource.kind, {})[resource.name] = resource.attributes
        self.drivers = {kind.kind: kind(self) for kind in kinds}

    def resolve(self, value: Any) -> Any:
        if isinstance(value, Ref):
            driver = self.drivers[value.kind]
            return driver.found[value.name][value.attribute or driver.key]
        if isinstance(value, list):
            return [self.resolve(item) for item in value]
        if isinstance(value, dict) and not isinstance(value, Map | Json):
            return {key: self.resolve(item) for key, item in value.items()}
        return value


class AwsDeletingDriver(DeletingDriver):
    service: ClassVar[str] = "ec2"
    key: ClassVar[str]
    """The field of a description by which other resources refer to it."""
    fixed: ClassVar[tuple[str, ...]] = ()
    """The attributes that AWS cannot change."""
    gone: ClassVar[tuple[str, ...]] = ()
    """The error codes which say that this very resource does not exist, and not a related one."""

    def __init__(self, cache: ResourceCache) -> None:
        self.cache, self.context = cache, cache.context
        self.desired = cache.desired.get(self.kind, {})
        self.foreign: set[str] = set()
        """Wanted names that something else has taken, as far as the listing shows."""
        self.observed: dict[str, Attributes] = {}
        self._found: dict[str, Raw] | None = None
        self._lock = threading.Lock()

    @abstractmethod
    def find(self) -> dict[str, Raw]:
        """Return the descriptions of the cluster's own resources, by name."""

    @abstractmethod
    def remove(self, raw: Raw) -> None: ...

    def read(self, name: str, raw: Raw) -> Raw:
        """Return the resource's attributes, in the form in which the model gives them."""
        return {}

    def fault(self, old: Attributes, new: Attributes) -> str | None:
        """Return the attribute that keeps an update from being possible."""
        return next((key for key in self.fixed if old.get(key) != new.get(key)), None)

    def taken(self, names: Collection[str]) -> set[str]:
        """Return those of these names that a resource of somebody else has."""
        return self.foreign.intersection(names)

    @property
    def found(self) -> dict[str, Raw]:
        with self._lock:
            if self._found is None:
                self._found = self.find()
            return self._found

    def observe(self) -> Mapping[str, Attributes]:
        def attributes(name: str) -> Attributes:
            found: Attributes = _like(self.read(name, self.found[name]), self.desired.get(name, {}))
            return found

        self.observed = dict(zip(self.found, each_of(attributes, self.found), strict=True))
        return self.observed

    def delete(self, name: str) -> None:
        self.remove(self.found[name])

    def call(self, operation: str, /, **parameters: Any) -> Raw:
        return self.cache.aws.call(self.service, operation, **parameters)

    def discard(self, operation: str, /, **parameters: Any) -> None:
        """Call a deletion, and retry while the resource is in use, which can last for minutes."""
        usual = {"retry_on": IN_USE, "ignore": self.gone, "retry_for": 900}
        self.call(operation, **usual | parameters)

    def pages(self, operation: str, key: str, /, **parameters: Any) -> list[Any]:
        return self.cache.aws.pages(self.service, operation, key, **parameters)

    def tagged(
        self,
        operation: str,
        key: str,
        *,
        filters: str = "Filters",
        narrowed: Sequence[Raw] = (),
        **more: Any,
    ) -> list[Raw]:
        # A cluster that is not stored yet has no id for anything to carry.
        if not self.context.cluster_id:
            return []
        query = {filters: [*inventory.of_cluster(self.context.cluster_id), *narrowed]}
        # What is found here may be deleted, so the filter alone is not trusted.
        found = self.pages(operation, key, **query, **more)
        return [each for each in found if self.is_ours(tags_of(each))]

    def by_name(self, described: Iterable[Raw]) -> dict[str, Raw]:
        """Index resources by name.

        A second one of a name is listed by its id, and so gets deleted.
        """
        found: dict[str, Raw] = {}
        for raw in sorted(described, key=lambda each: (each.get("CreateTime", 0), each[self.key])):
            name = tags_of(raw).get(tag_names.RESOURCE) or raw[self.key]
            found[raw[self.key] if name in found else name] = raw
        return found

    def is_ours(self, tags: Mapping[str, str]) -> bool:
        return (
            bool(self.context.cluster_id)
            and tags.get(tag_names.CLUSTER_ID) == self.context.cluster_id
        )

    def all_of(self, kind: str) -> dict[str, Raw]:
        return self.cache.drivers[kind].found

    def ref(self, kind: str, value: str, attribute: str = "") -> Ref | str:
        """Return a reference to the cluster's resource with this id, or else the id itself."""
        driver = self.cache.drivers[kind]
        names = (n for n, raw in driver.found.items() if raw[attribute or driver.key] == value)
        return next((Ref(kind, name, attribute) for name in names), value)

    def refs(self, kind: str, values: Iterable[str]) -> list[Ref | str]:
        return sorted({self.ref(kind, value) for value in values}, key=str)

    def tags(self, name: str, present: Mapping[str, str]) -> Map:
        managed = (
            self.context.aws_status.tag_keys | self.desired.get(name, {}).get("Tags", {}).keys()
        )
        return Map({k: v for k, v in present.items() if k in managed or k.startswith(_OUR_TAGS)})

    def wait(
        self,
        goal: str,
        pending_reason: Callable[[], str | None],
        timeout: float = 900,
        fix: str = "Run the command again to go on waiting.",
    ) -> None:
        clock = self.cache.aws.clock
        wait_until(pending_reason, goal=goal, timeout=timeout, clock=clock, interval=3, fix=fix)


class AwsDriver(AwsDeletingDriver, Driver):
    """The driver of a kind of resource that the model can ask for."""

    @abstractmethod
    def make(self, name: str, new: Raw) -> Raw: ...

    def change(self, name: str, raw: Raw, new: Raw, old: Raw) -> None:
        self.make(name, new)

    def retag(self, raw: Raw, added: dict[str, str], removed: list[str]) -> None:
        resources = [raw[self.key]]
        if removed:
            self.call("delete_tags", Resources=resources, Tags=[{"Key": key} for key in removed])
        if added:
            self.call("create_tags", Resources=resources, Tags=tag_list(added))

    def create(self, resource: Resource) -> None:
        if resource.name in self.foreign:
            raise Conflict(f"{self.kind} {resource.name} exists, and is not this cluster's.")
        self.found[resource.name] = self.make(
            resource.name, self.cache.resolve(dict(resource.attributes))
        )

    def update(self, resource: Resource) -> None:
        name, raw = resource.name, self.found[resource.name]
        old, new = dict(self.observed[name]), dict(resource.attributes)
        if differences(old | {"Tags": None}, new | {"Tags": None}):
            self.change(name, raw, self.cache.resolve(new), self.cache.resolve(old))
        before, after = old.get("Tags", {}), new.get("Tags", {})
        if before != after:
            added = {key: value for key, value in after.items() if before.get(key) != value}
            self.retag(raw, added, sorted(before.keys() - after.keys()))


def tag_specifications(form: str, new: Raw) -> Raw:
    """Return the parameter that tags a resource at creation.

    That way no crash can leave it untagged.
    """
    return {"TagSpecifications": [{"ResourceType": form, "Tags": tag_list(new["Tags"])}]}


def _like(seen: Any, desired: Any) -> Any:
    """Normalize what AWS reports.

    It spells out some of what is off or empty, and omits the rest.
    """
    if isinstance(seen, Map | Json):
        return seen
    if isinstance(seen, list) and isinstance(desired, list) and len(seen) == len(desired):
        return list(map(_like, seen, desired))
    if not (isinstance(seen, dict) and isinstance(desired, dict)):
        return seen
    found = {key: _like(value, desired.get(key, {})) for key, value in seen.items()}
    found = {k: v for k, v in found.items() if (k in desired and v is not None) or v not in _OFF}
    return {key: value for key, value in desired.items() if value in _OFF} | found


_OFF: tuple[object, ...] = (None, False, "", [], {}, "disabled")
