import copy
import json
import threading
from random import Random

import pytest

from kubewright.lifecycle.use_cases import specs
from kubewright.provider.cluster_schema import SCHEMA, SPEC
from kubewright.provider.documents import to_documents
from kubewright.provider.kubewright import Kubewright
from kubewright.provider.protocol.handlers import Call
from kubewright.provider.protocol.unknown import Unknown
from kubewright.provider.protocol.values import decode, encode
from kubewright.provider.settings import Settings
from kubewright.store.state import open_state
from tests.e2e.terraform import Module, both_binaries, without_nulls
from tests.provider import generated

pytestmark = pytest.mark.slow

NAMES = [f"c{number}" for number in range(15)]


@pytest.mark.binaries
@both_binaries
def test_what_is_set_and_what_is_not_survive_a_create_and_an_update(user, binary):
    module, random, seen = Module(user, binary), Random(binary), set()
    for _ in ("create", "update"):
        desired = {name: generated.specs(random, name) for name in NAMES}
        # Few fields take a fraction, so whether one is drawn would change with each new field.
        manager = desired["c0"]["Cluster", "c0"].setdefault("kubeControllerManager", {})
        manager["horizontalPodAutoscalerTolerance"] = 0.1
        written = {name: generated.attributes(desired[name]) for name in NAMES}
        _, changes = module.write(written).plan()
        module.run("apply", "plan")
        for name in NAMES:
            state, change = module.state(name), changes[f"kubewright_cluster.{name}"]
            assert {key: state[key] for key in ("name", *SPEC) if key in state} == written[name]
            promised = without_nulls(change["after"])
            assert promised | {"exec": state["exec"]} == {key: state[key] for key in promised}
            stored = open_state().cluster(name).read().documents
            assert {(d["kind"], d["metadata"]["name"]): d["spec"] for d in stored} == desired[name]
            seen |= {json.dumps(value) for _, value in generated.leaves(written[name])}
        module.assert_plan_is_empty()
    assert {"false", "0", '""', "[]", "{}", "0.1"} <= seen


@pytest.mark.parametrize("seed", range(12))
def test_anything_may_be_unknown(seed):
    random, call, provider = Random(seed), Call(threading.Event()), Kubewright()
    provider.configure(call, {})
    resource = provider.resources["kubewright_cluster"]
    before, after = (generated.attributes(generated.specs(random, "demo")) for _ in range(2))
    context = Settings(open_state().url).context(call)
    specs.create(context, to_documents(before))
    prior = resource.read(call, resource.import_by_id(call, "demo"))
    paths = [path for path, _ in generated.leaves(after)]
    shallow = [path for path in paths if len(path) < 4 and path[0] in ("name", "instance_groups")]
    for _ in range(15):
        config = copy.deepcopy(after)
        hidden = random.sample(paths, random.randint(1, 6)) + random.sample(shallow, 1)
        for path in sorted(hidden, key=len, reverse=True):
            holder = config
            for key in path[:-1]:
                holder = holder[key]
            holder[path[-1]] = Unknown()
        config = decode(SCHEMA, encode(SCHEMA, config))
        resource.validate(call, config)
        for state in (None, prior):
            assert config.items() <= resource.plan(call, state, config).items()
