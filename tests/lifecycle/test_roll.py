"""The roll in a simulated world, which fails a test on any breach of quorum, skew or limits."""

from random import Random

import pytest

from kubewright.errors import DeadlineExceeded, KubewrightError
from kubewright.lifecycle.self_managed import backups
from tests.fakes.simulation import NEVER, Killed, World
from tests.spec.samples import built, group, manifest

OLD, NEW = "1.33.4", "1.34.3"
# maxSurge and maxUnavailable, and what they come to for 8 machines.
STRATEGIES = {
    "{}": (1, 0),
    "{maxSurge: 0}": (0, 1),
    "{maxSurge: 3}": (3, 0),
    "{maxSurge: 30%, maxUnavailable: 30%}": (3, 2),
    "{maxSurge: 0, maxUnavailable: 3}": (0, 3),
    "{maxSurge: 100%}": (8, 0),
}


@pytest.fixture(autouse=True)
def taken(monkeypatch):
    reasons = []
    monkeypatch.setattr(backups, "back_up", lambda cluster, reason: reasons.append(reason))
    monkeypatch.setattr("kubewright.spec.validation.checks.local.MAX_MACHINES", 10_000)
    return reasons


def spec(version, control=3, workers=8, update_strategy="{}"):
    return built(
        manifest(
            f"kubernetesVersion: {version}\nkubeProxy: {{enabled: false}}\n"
            f"rollingUpdate: {update_strategy}",
            control=f"minSize: {control}",
            nodes=f"minSize: {workers}",
            more=[group("auto", "role: Node", "minSize: 1", "maxSize: 50")],
        )
    )


def upgrading(seed=0, **shape):
    world = World(Random(seed), spec(OLD, **shape))
    world.want(spec(NEW, **shape))
    return world


def versions(world, name=None):
    return [box.machine.digest for box in world.boxes.values() if name in (None, box.machine.group)]


@pytest.mark.parametrize("seed", range(120))
@pytest.mark.slow
def test_through_failures_and_kills_a_roll_breaks_no_rule_and_ends(seed):
    random = Random(seed)
    update_strategy, before, after = (
        random.choice(list(STRATEGIES)),
        *random.choices([1, 3, 3, 5], k=2),
    )
    world = World(random, spec(OLD, before, update_strategy=update_strategy))
    world.want(spec(NEW, after, update_strategy=update_strategy))
    world.guard("nodes", 8, *STRATEGIES[update_strategy])
    world.kills, world.faults, world.duds = 0.004, 0.02, 0.05
    world.outages, world.scaling = 0.004, 0.01
    for attempt in range(40):
        if attempt == 25:
            world.kills = world.faults = world.duds = world.outages = world.scaling = 0
            # Nothing tells a control plane that has no quorum from one that is slow to start.
            for box in world.control_plane.values():
                box.up_at = min(box.up_at, world.elapsed)
        try:
            world.run(timeout=70)
            break
        except (Killed, DeadlineExceeded) as error:
            latest = error
    else:
        pytest.fail(f"It never ends: {latest}")
    assert set(versions(world)) == {NEW}
    assert (world.counts["control"], len(world.voters), world.counts["nodes"]) == (after, after, 8)
    assert not any(box.spec.get("unschedulable") for box in world.boxes.values())
    removed, world.kills, world.scaling = list(world.removed), 0, 0
    world.faults = world.outages = 0
    for box in world.boxes.values():
        box.up_at = min(box.up_at, world.elapsed)
    world.run()
    assert world.removed == removed


@pytest.mark.parametrize("update_strategy", ["{}", "{maxSurge: 10%}"])
@pytest.mark.slow
def test_calls_grow_linearly_up_to_5000_nodes(update_strategy):
    def calls(workers):
        world = upgrading(workers=workers, update_strategy=update_strategy)
        world.calls = 0
        world.run()
        assert versions(world, "nodes") == [NEW] * workers
        return world.calls

    assert calls(5000) < 10.5 * calls(500)


@pytest.mark.parametrize("update_strategy", STRATEGIES)
def test_a_first_replacement_that_stays_down_is_the_only_one(update_strategy):
    world = upgrading(update_strategy=update_strategy)
    world.run(groups={"control", "auto"})
    world.duds = 1
    with pytest.raises(DeadlineExceeded, match="has not joined"):
        world.run(timeout=20)
    assert versions(world, "nodes").count(NEW) == 1
    assert versions(world, "nodes").count(OLD) == (8 if STRATEGIES[update_strategy][0] else 7)


def test_a_control_plane_replacement_that_stays_down_keeps_the_others_up():
    world = upgrading(control=5)
    world.duds = 1
    for _ in range(3):
        with pytest.raises(DeadlineExceeded):
            world.run(timeout=70)
    assert versions(world, "control") == [OLD] * 4 + [NEW]


@pytest.mark.parametrize("name", ["control", "nodes"])
@pytest.mark.parametrize("update_strategy", ["{}", "{maxSurge: 0}"])
def test_no_machine_goes_that_its_group_could_not_replace(name, update_strategy):
    world = upgrading(update_strategy=update_strategy)
    before = versions(world, name)
    world.without_image = {name}
    with pytest.raises(KubewrightError, match="its image is gone"):
        world.run()
    assert versions(world, name) == before


def test_the_leader_goes_last_after_one_backup_and_workers_after_it(taken):
    world = upgrading()
    world.run()
    assert world.removed[:3] == ["control-2", "control-3", "control-1"]
    assert taken == ["before-upgrade"]


def test_a_wider_surge_is_quicker_and_only_an_interval_makes_it_wait():
    def duration(update_strategy, **options):
        world = upgrading(update_strategy=update_strategy)
        world.run(groups={"control"})
        started = world.elapsed
        world.run(**options)
        return world.elapsed - started

    assert duration("{maxSurge: 100%}") < duration("{}") / 2 < 8
    assert duration("{}", node_interval=15) > 8 * 15


def test_workers_cannot_be_rolled_ahead_of_the_control_plane():
    world = upgrading()
    with pytest.raises(KubewrightError, match="Workers must wait"):
        world.run(groups={"nodes"})
    world.run(machines=())
    assert set(versions(world)) == {OLD}


def test_a_forced_roll_that_is_killed_is_finished_without_the_flag():
    world = World(Random(0), spec(OLD))
    before = set(world.boxes)

    def kill_at_the_third(machine):
        if len(world.removed) == 2:
            raise Killed
        return True

    with pytest.raises(Killed):
        world.run(force=True, confirm=kill_at_the_third)
    world.run()
    assert sorted(world.removed) == sorted(before)


@pytest.mark.parametrize("name", ["control", "nodes"])
def test_a_machine_that_dies_while_it_is_drained_is_replaced_all_the_same(name, monkeypatch):
    world = World(Random(0), spec(OLD))
    victim = next(each for each in world.boxes if each.startswith(name))

    def die(path, eviction):
        world.boxes[victim].down_until = NEVER

    monkeypatch.setattr(world, "create", die)
    world.run(force=True, groups={name}, machines={victim})
    assert world.removed == [victim]


def test_a_sick_node_uses_up_what_the_group_can_spare():
    world = World(Random(0), spec(OLD))
    sick, chosen = [name for name in world.boxes if name.startswith("nodes")][:2]
    world.boxes[sick].down_until = NEVER
    one = {"force": True, "groups": {"nodes"}, "timeout": 20}
    with pytest.raises(DeadlineExceeded, match=f"{sick} is not Ready"):
        world.run(machines={chosen}, **one)
    assert world.removed == []
    world.run(machines={sick}, **one)
    assert world.removed == [sick]
