"""A cloud, an etcd and a Kubernetes API in memory, which check each thing that a roll does."""

import itertools
import math
from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import timedelta
from types import SimpleNamespace

from kubewright.clock import finish
from kubewright.clouds.fleet import Fleet, Launch, Machine
from kubewright.errors import KubewrightError, TemporaryError
from kubewright.lifecycle.context import Context
from kubewright.lifecycle.options import RollOptions
from kubewright.lifecycle.self_managed.cluster import SelfManagedCluster
from kubewright.lifecycle.self_managed.reconcile import bring_up
from kubewright.node.config.etcd import members
from kubewright.node.config.labels import GROUP_LABEL
from kubewright.spec.versions import minor
from kubewright.store.status import ClusterStatus
from tests.fakes.clock import FakeClock

NEVER = math.inf
NODES = "/api/v1/nodes"


class Killed(BaseException):
    pass


@dataclass
class Box:
    machine: Machine
    up_at: float
    down_until: float = 0
    pod_until: float = NEVER
    metadata: dict = field(default_factory=dict)
    spec: dict = field(default_factory=dict)


class World(FakeClock, Fleet):
    """Also the clock, the fleet and the client. Things go wrong by chance, at the given rates."""

    configs = None

    def __init__(self, random, manifest):
        super().__init__()
        self.random, self.numbers, self.calls = random, itertools.count(1), 0
        self.kills = self.faults = self.duds = self.outages = self.scaling = 0
        self.boxes, self.control_plane, self.counts = {}, {}, Counter()
        self.voters, self.removed, self.guarded = set(members(manifest)), [], {}
        self.status = ClusterStatus()
        self.without_image = set()
        self.want(manifest)
        self.run()

    def want(self, manifest):
        self.manifest, self.version = manifest, manifest.cluster.kubernetes_version
        self.status = self.status.with_versions({"kubernetes": self.version, "etcd": "3"})
        self.configs = {name: self._config(name, self.version) for name in manifest.groups}

    def run(self, **options):
        cluster = SimulatedCluster(
            Context(None, clock=self), self, None, self.manifest, self.status
        )
        finish(bring_up(cluster, lambda: None, RollOptions(**options)), self)

    def guard(self, group, size, surge, unavailable):
        self.guarded[group] = (size + surge, size - unavailable)

    # Time

    def sleep(self, seconds):
        super().sleep(seconds)
        if self.random.random() < self.outages:
            self.random.choice(list(self.boxes.values())).down_until = self.elapsed + 20
        if self.random.random() < self.scaling and self.counts["auto"] < 8:
            self._add(Launch("auto"), self._held_back_version())

    def _call(self, cost=1):
        self.calls += cost
        if self.random.random() < self.kills:
            raise Killed

    def _api_call(self, cost=1):
        self._call(cost)
        if not self._quorum() or self.random.random() < self.faults:
            raise TemporaryError("the API does not answer")

    # What is true

    def _up(self, box):
        return max(box.up_at, box.down_until) <= self.elapsed

    def _working_members(self):
        return {box.machine.etcd_member for box in self.control_plane.values() if self._up(box)}

    def _quorum(self):
        working = self._working_members()
        if len(working & self.voters) * 2 <= len(self.voters):
            return False
        self.voters |= working & members(self.manifest).keys()
        return True

    def _held_back_version(self):
        """A worker that its group launches gets no kubelet newer than the oldest API server."""
        running = (box.machine.digest for box in self.control_plane.values())
        return min(self.version, *running, key=minor) if self.control_plane else self.version

    def _available(self, box):
        return self._up(box) and not box.spec.get("unschedulable")

    def _check_can_lose(self, box):
        group = box.machine.group
        if group in self.guarded and self._available(box):
            others = [b for b in self.boxes.values() if b.machine.group == group and b is not box]
            assert sum(map(self._available, others)) >= self.guarded[group][1], "maxUnavailable"

    # The fleet

    join_time = timedelta(seconds=30)

    def _config(self, group, version):
        versions = {"kubernetes": version, "etcd": "3"}
        return SimpleNamespace(digest=version, versions=versions, labels={GROUP_LABEL: group})

    def config_of(self, machine):
        return self._config(machine.group, machine.digest)

    def _observed(self, box):
        serving = box.machine.control_plane and self._up(box) and self._quorum()
        return replace(box.machine, serving=True) if serving else box.machine

    def machine(self, name):
        self._call()
        return self._observed(self.boxes[name]) if name in self.boxes else None

    def machines(self):
        self._call(len(self.boxes) // 500 + 1)
        return list(map(self._observed, self.boxes.values()))

    def check_can_launch(self, groups):
        if self.without_image.intersection(groups):
            raise KubewrightError("its image is gone")

    def launch(self, requests, keyring):
        self._call()
        names = [self._add(request, self.version) for request in requests]
        self._call()
        return names

    def _add(self, request, version):
        group, member = request.group, request.etcd_member
        if member:
            assert all(b.machine.etcd_member != member for b in self.control_plane.values())
        else:
            oldest = min(minor(box.machine.digest) for box in self.control_plane.values())
            assert minor(version) <= oldest, "version skew"
        name = f"{group}-{next(self.numbers)}"
        machine = Machine(
            name, group, bool(member), "", version, self.now(), False, member, request.replaces
        )
        boot = NEVER if self.random.random() < self.duds else self.random.uniform(0.1, 0.6)
        self.boxes[name] = Box(machine, self.elapsed + boot)
        self.counts[group] += 1
        if member:
            self.control_plane[name] = self.boxes[name]
        if group in self.guarded:
            assert self.counts[group] <= self.guarded[group][0], "maxSurge"
        return name

    def remove(self, name):
        self._call()
        if name not in self.boxes:
            return
        self._check_can_lose(self.boxes[name])
        had_quorum = self._quorum()
        self.counts[self.boxes.pop(name).machine.group] -= 1
        self.control_plane.pop(name, None)
        self.removed.append(name)
        assert self._quorum() or not had_quorum or len(self.voters) == 1, "quorum"
        self._call()

    def start(self, name):
        """A simulated machine never stops."""

    def set_deregistered(self, name, deregistered):
        self._call()
        self.boxes[name].machine = replace(self.boxes[name].machine, deregistered=deregistered)

    def failure(self, name):
        return None

    def log(self, name, daemon):
        return ""

    def request(self, name, request, member=None):
        self._call()
        if (
            name not in self.boxes
            or not self._up(self.boxes[name])
            or self.random.random() < self.faults
        ):
            raise TemporaryError("no answer")
        healthy = self._working_members() if self._quorum() else set()
        if request == "remove_member":
            self._api_call()
            self.voters.discard(member)
            assert self._quorum(), "quorum"
        leader = min(healthy & self.voters, default=None)
        listed = [
            {"name": one, "learner": False, "healthy": one in healthy, "leader": one == leader}
            for one in sorted(self.voters)
        ]
        return {"main": listed}

    # The API

    def _node(self, box):
        if box is None or box.up_at > self.elapsed:
            return None
        ready = {"type": "Ready", "status": "True" if self._up(box) else "Unknown"}
        metadata = {"name": box.machine.name, "labels": {GROUP_LABEL: box.machine.group}}
        return {
            "metadata": metadata | {"resourceVersion": "1", "annotations": dict(box.metadata)},
            "spec": dict(box.spec),
            "status": {"conditions": [ready | {"lastHeartbeatTime": "2099-01-01T00:00:00Z"}]},
        }

    def get(self, path):
        self._api_call()
        if path.startswith(NODES):
            return self._node(self.boxes.get(path.rpartition("/")[2]))
        return {"found": True} if "serviceaccounts" in path else None

    def collection_of(self, version, kind):
        return f"/api/{version}/{kind.lower()}s"

    def find(self, path, labelSelector="", fieldSelector=""):  # noqa: N803
        if path == NODES:
            group = labelSelector.partition("=")[2]
            boxes = [box for box in self.boxes.values() if group in ("", box.machine.group)]
            self._api_call(len(boxes) // 500 + 1)
            return list(filter(None, map(self._node, boxes)))
        self._api_call()
        box = self.boxes.get(name := fieldSelector.partition("=")[2])
        pod = {"metadata": {"namespace": "default", "name": name, "uid": name}, "spec": {}}
        # Only its kubelet can confirm a pod's end.
        return [pod] if box and (box.pod_until > self.elapsed or not self._up(box)) else []

    def create(self, path, eviction):
        self._api_call()
        box = self.boxes[eviction["metadata"]["name"]]
        assert box.spec.get("unschedulable"), "evicted before the cordon"
        box.pod_until = min(box.pod_until, self.elapsed + self.random.uniform(0, 1))

    def patch(self, path, body):
        self._api_call()
        box = self.boxes[path.rpartition("/")[2]]
        if body.get("spec", {}).get("unschedulable"):
            self._check_can_lose(box)
        box.spec |= body.get("spec", {})
        annotations = box.metadata | body["metadata"].get("annotations", {})
        box.metadata = {key: value for key, value in annotations.items() if value is not None}

    def delete(self, path, options=None):
        self._api_call()


class SimulatedCluster(SelfManagedCluster):
    """Its `store` is the world."""

    fleet = client = property(lambda self: self.store)
    keyring = SimpleNamespace(stamp="")

    def add_ons(self):
        return []

    def update_status(self, edit):
        self.store.status = edit(self.store.status)
        return self
