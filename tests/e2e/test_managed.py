"""A real cluster behind the fake for OVHcloud."""

import base64
import json
from operator import itemgetter

import pytest
import yaml

from kubewright.applier.owner import SERVICE_LABEL
from kubewright.clouds.aws.model.context import ModelContext
from kubewright.clouds.eks import autoscaler
from kubewright.spec.manifest import Manifest
from kubewright.spec.model.cluster import ClusterSpec
from kubewright.store.status import ClusterStatus
from tests.e2e.terraform import Module
from tests.e2e.users import eventually, manifest, pod, user_at
from tests.fakes.ovh import PROJECT, Ovh
from tests.provider.conftest import wrapped

pytestmark = pytest.mark.binaries
POOL = {"role": "Node", "machine_type": "b2-7", "anti_affinity": True, "monthly_billed": False}


def management(**pool):
    template = pod("web")
    spec = {
        "selector": {"matchLabels": {"pod": "web"}},
        "template": {"metadata": template["metadata"], "spec": template["spec"]},
    }
    web = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": spec}
    return {
        "name": "management",
        "cloud_provider": "ovh",
        "project": PROJECT,
        "region": "GRA7",
        "ovh": {"private_network_id": "11111111-aaaa-bbbb-cccc-dddddddddddd"},
        "instance_groups": {"pool001": POOL | {"min_size": 3, "max_size": 3} | pool},
        "services": {"web": {"manifests": [json.dumps(web) + "\n"]}},
    }


@pytest.fixture
def world(home):
    with user_at(home) as user:
        user.kubewright("apply", "-f", "-", "--yes", stdin=manifest("real", workers=2))
        # Or else the cluster in front would prune the add-ons of the one behind, as its own.
        kinds = "deploy,svc,cm,sa,pdb,clusterrole,clusterrolebinding,storageclass"
        user.kubectl("label", kinds, "-A", "-l", SERVICE_LABEL, f"{SERVICE_LABEL}-")
        text = user.kubewright("export", "kubeconfig", "real", "--admin", "--kubeconfig=-").stdout
        entry, ovh = yaml.safe_load(text), Ovh()
        found = entry["clusters"][0]["cluster"] | entry["users"][0]["user"]
        keys = ("certificate-authority-data", "client-certificate-data", "client-key-data")
        ca, *ovh.user = (base64.b64decode(each).decode() for each in itemgetter(*keys)(found))
        ovh.api = (found["server"], ca)
        wrapped(user, "quick_polls").environment |= ovh.environment
        yield user, ovh
        ovh.close()


def check_the_autoscaler_for_eks(user):
    """It shares this cluster. Its image cannot run here, so the API only checks its objects."""
    scaler = {"enabled": True, "expander": "priority", "customPriorityExpanderConfig": {"9": ["a"]}}
    subnets = [{"name": "a", "zone": "us-east-1a"}]
    spec = {"cloudProvider": "eks", "subnets": subnets, "clusterAutoscaler": scaler}
    shop = Manifest("shop", ClusterSpec.model_validate(spec), {})
    objects = autoscaler.objects(ModelContext(shop, "", ClusterStatus(), ""), "1.34")
    file = user.home / "autoscaler.yaml"
    file.write_text(yaml.safe_dump_all(objects))
    user.kubectl("create", "--dry-run=server", "--validate=strict", "-f", str(file))


def test_a_cluster_and_its_service_in_one_apply_and_a_pool_drained_before_it_goes(world):
    user, ovh = world
    check_the_autoscaler_for_eks(user)
    user.kubectl("cordon", "nodes-2")
    module = Module(user, "terraform").write({"demo": management()})
    assert "1 added" in module.apply()
    module.assert_plan_is_empty()
    ovh.go_its_own_way()
    module.assert_plan_is_empty()

    user.kubewright("export", "kubeconfig", "management")
    (web,) = user.get("pods")
    assert (web["spec"]["nodeName"], web["status"]["phase"]) == ("nodes-1", "Running")
    user.kubectl("label", "node", "nodes-1", "nodepool=pool001")
    said = user.kubewright("validate", "cluster", "management", code=1).stderr
    assert "pool pool001 has 1 of its 3 nodes Ready" in said

    left = []

    def play_the_cloud(request):
        if request.method == "POST":
            user.kubectl("label", "node", "nodes-2", f"nodepool={request.body['name']}")
            user.kubectl("uncordon", "nodes-2")
        else:
            left.append([each["spec"].get("nodeName") for each in user.get("pods")])

    ovh.on_write = play_the_cloud
    module.write({"demo": management(machine_type="b3-8", min_size=1, max_size=1)})
    assert "replaces the machines of group pool001" in module.apply()
    assert left == [["nodes-2"]]
    eventually(lambda: user.kubewright("validate", "cluster", "management"))
    module.assert_plan_is_empty()

    def record_the_shrink(request):
        nodes = [each["spec"].get("nodeName") for each in user.get("pods")]
        left.append((request.body["nodesToRemove"], "nodes-2" in nodes))

    user.kubectl("uncordon", "nodes-1")
    user.kubectl("patch", "node", "nodes-2", "-p", '{"spec": {"providerID": "openstack:///two"}}')
    ovh.on_write = record_the_shrink
    module.write({"demo": management(machine_type="b3-8", min_size=0, max_size=0)})
    module.apply()
    assert left[1:] == [(["openstack:///two"], False)]
    ovh.on_write = lambda request: None
    module.assert_plan_is_empty()
    module.destroy()
    assert (ovh.state(), ovh.faults) == (None, [])
