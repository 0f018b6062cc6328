import json
from threading import Barrier

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kubewright.errors import KubewrightError
from kubewright.events import Finished, Started, ignore
from kubewright.graph.diff import diff
from kubewright.graph.executor import build, prune
from kubewright.graph.plan import Action, Change, Difference, Disruption, Plan, differences
from kubewright.graph.resources import Driver, Graph, Resource

NEEDS = {"machine": ("network", "disk"), "disk": ("network",), "network": ()}


class Things(Driver):
    def __init__(self, kind, cloud):
        self.kind, self.needs, self.cloud = kind, NEEDS[kind], cloud

    def observe(self):
        return {name: each for (kind, name), each in self.cloud.things.items() if kind == self.kind}

    def create(self, resource):
        self.cloud.call("create", self.kind, resource.name)
        self.cloud.things[self.kind, resource.name] = resource.attributes

    def update(self, resource):
        self.cloud.call("update", self.kind, resource.name)
        self.cloud.things[self.kind, resource.name] = resource.attributes

    def delete(self, name):
        self.cloud.call("delete", self.kind, name)
        del self.cloud.things[self.kind, name]

    def disruption(self, action, found):
        if self.kind == "disk" and action is Action.DELETE:
            return Disruption.DESTROYS_DATA, "erases it"
        return super().disruption(action, found)


class Cloud:
    def __init__(self, things=()):
        self.things = dict(things)
        self.calls = []
        self.refused = None

    def call(self, *call):
        if call == self.refused:
            raise KubewrightError("over quota")
        self.calls.append(call)

    def graph(self, desired):
        resources = [Resource(*key, attributes) for key, attributes in desired.items()]
        return Graph([Things(kind, self) for kind in NEEDS], resources)

    def converge(self, desired, listener=ignore):
        graph = self.graph(desired)
        changes = diff(graph)
        build(graph, changes, listener)
        prune(graph, changes, listener)


def one_of_each(name):
    return {(kind, name): {} for kind in NEEDS}


def test_maps_differ_key_by_key_and_lists_as_a_whole():
    old = {"tags": {"a": "1", "b": "2"}, "ports": [1, 2], "same": 1, "shape": {"x": 1}}
    new = {"tags": {"b": "3", "c": "4"}, "ports": [2, 1], "same": 1, "shape": "flat"}
    assert differences(old, new) == [
        Difference("ports", [1, 2], [2, 1]),
        Difference("shape", {"x": 1}, "flat"),
        Difference("tags.a", "1", None),
        Difference("tags.b", "2", "3"),
        Difference("tags.c", None, "4"),
    ]


@pytest.mark.parametrize("value", [False, 0, "", []])
def test_an_empty_value_is_not_an_absent_one(value):
    assert differences({}, {"a": value}) == [Difference("a", None, value)]
    assert Difference("a", value, value).concealed().old == "(hidden)"


def test_changes_are_sorted_and_say_what_they_disrupt():
    cloud = Cloud({("machine", "a"): {"size": 1}, ("disk", "old"): {}, ("network", "same"): {}})
    desired = {
        ("machine", "b"): {"size": 3},
        ("machine", "a"): {"size": 2},
        ("network", "same"): {},
    }
    assert diff(cloud.graph(desired)) == [
        Change(Action.DELETE, "disk", "old", (), Disruption.DESTROYS_DATA, "erases it"),
        Change(Action.UPDATE, "machine", "a", (Difference("size", 1, 2),)),
        Change(Action.CREATE, "machine", "b", (Difference("size", None, 3),)),
    ]
    assert cloud.calls == []


def test_things_are_made_in_order_of_need_and_then_deleted_backwards():
    cloud = Cloud(one_of_each("old"))
    cloud.converge(one_of_each("new"))
    order = ["network", "disk", "machine"]
    assert cloud.calls == [
        *(("create", kind, "new") for kind in order),
        *(("delete", kind, "old") for kind in reversed(order)),
    ]


def test_things_of_one_kind_are_made_at_the_same_time():
    cloud, all_here = Cloud(), Barrier(3, timeout=60)
    cloud.call = lambda *call: all_here.wait()
    cloud.converge({("disk", name): {} for name in "abc"})
    assert len(cloud.things) == 3


def test_a_failure_stops_what_needs_it_and_a_second_run_finishes():
    cloud, events = Cloud({("disk", "old"): {}}), []
    cloud.refused = ("create", "disk", "a")
    with pytest.raises(KubewrightError, match="over quota"):
        cloud.converge(one_of_each("a"), events.append)
    assert events == [
        Started("Creating network a"),
        Finished("Creating network a", ok=True),
        Started("Creating disk a"),
        Finished("Creating disk a", ok=False),
    ]
    cloud.refused = None
    cloud.converge(one_of_each("a"))
    assert cloud.things == one_of_each("a")
    assert cloud.calls.count(("create", "network", "a")) == 1


def test_a_failure_to_observe_is_not_taken_for_absence():
    def unreachable():
        raise KubewrightError("no answer")

    graph = Cloud().graph(one_of_each("a"))
    graph.drivers[1].observe = unreachable
    with pytest.raises(KubewrightError, match="no answer"):
        diff(graph)


def test_a_resource_that_no_driver_would_make_is_refused():
    with pytest.raises(ValueError, match="no driver for router"):
        Cloud().graph({("router", "a"): {}})


worlds = st.dictionaries(
    st.tuples(st.sampled_from(list(NEEDS)), st.sampled_from("abc")),
    st.dictionaries(st.sampled_from("xy"), st.integers(0, 2)),
)


@settings(max_examples=30)
@given(worlds, worlds)
def test_the_second_plan_is_empty(existing, desired):
    cloud = Cloud(existing)
    cloud.converge(desired)
    assert cloud.things == desired
    assert diff(cloud.graph(desired)) == []


def test_a_plan_is_plain_data():
    found = (Difference("size", None, 2), Difference("token", "a", "b").concealed())
    change = Change(Action.REPLACE, "group", "a", found, Disruption.REPLACES_MACHINES, "2 machines")
    assert json.loads(json.dumps(Plan("demo", (change,), ("no workers",)).to_data())) == {
        "cluster": "demo",
        "changes": [
            {
                "action": "replace",
                "kind": "group",
                "name": "a",
                "differences": [
                    {"field": "size", "old": None, "new": 2},
                    {"field": "token", "old": "(hidden)", "new": "(hidden, changed)"},
                ],
                "disruption": "replaces-machines",
                "effect": "2 machines",
                "data_loss": None,
                "service": "",
                "risks": ["replaces-machines"],
            }
        ],
        "warnings": ["no workers"],
        "unobserved": "",
    }
