"""The agent installs small charts with the real Helm, on a real API server."""

import base64
import json
from functools import partial
from types import SimpleNamespace

import pytest

from kubewright.applier.owner import SERVICE_LABEL
from kubewright.events import ignore
from kubewright.node.agent import add_ons, charts
from kubewright.node.agent.add_ons import OWNER_LABEL
from kubewright.node.agent.store_layout import CHARTS_FILE, OBJECTS_FILE
from kubewright.services.tools import binary

pytestmark = pytest.mark.binaries

SYSTEM = "/api/v1/namespaces/kube-system"
CAPABILITIES = """\
apiVersion: v1
kind: ConfigMap
metadata: {name: seen}
data:
  version: "{{ .Capabilities.KubeVersion.Minor }}"
  classes: "{{ .Capabilities.APIVersions.Has "storage.k8s.io/v1/VolumeAttributesClass" }}"
"""
GENERATING = """\
apiVersion: v1
kind: Secret
metadata: {name: webhook, labels: {size: "{{ .Values.size }}"}}
data:
  tls.key: {{ (.Values.tls).key | default (randAlpha 20) | b64enc }}
"""
SECRET = {"name": "webhook", "section": "tls", "keys": {"key": "tls.key"}}


@pytest.fixture
def install(api, tmp_path, monkeypatch):
    """Has the agent install the chart `demo`, and at the end remove it."""
    monkeypatch.setattr(charts, "render", partial(charts.render, helm=str(binary("helm", ignore))))
    monkeypatch.setattr(add_ons, "log", ignore)

    def sync(releases, kubernetes="1.34.3"):
        files = {OBJECTS_FILE: {"shared": [], "own": []}, CHARTS_FILE: releases}
        host = SimpleNamespace(
            api=lambda: api,
            stored=lambda path: json.dumps(files[path]).encode(),
            platform=SimpleNamespace(
                chart_variables=dict, adapt_add_on=lambda release, objects: None
            ),
        )
        settings = {"fileRepository": str(tmp_path)}
        config = SimpleNamespace(versions={"kubernetes": kubernetes}, settings=settings)
        add_ons.AddOns(host, config).sync()

    def install_demo(kubernetes="1.34.3", **more):
        release = {"repository": "", "chart": "demo", "version": "1.0.0", "values": {}}
        sync({"demo": release | {"namespace": "kube-system"} | more}, kubernetes)

    yield install_demo
    sync({})


def test_a_chart_is_rendered_again_for_a_new_version_of_kubernetes(api, install, write_chart):
    write_chart("demo", "1.0.0", CAPABILITIES)
    install("1.32.3")
    install("1.33.4")
    assert api.get(f"{SYSTEM}/configmaps/seen")["data"]["version"] == "33"


@pytest.mark.parametrize(("kubernetes", "seen"), [("1.33.4", "false"), ("1.34.3", "true")])
def test_a_chart_is_told_of_volume_attributes_classes(api, install, write_chart, kubernetes, seen):
    write_chart("demo", "1.0.0", CAPABILITIES)
    install(kubernetes)
    assert api.get(f"{SYSTEM}/configmaps/seen")["data"]["classes"] == seen


def test_a_generated_secret_outlasts_a_change_of_values(api, install, write_chart):
    write_chart("demo", "1.0.0", GENERATING)
    install(secret=SECRET, values={"size": 1})
    first = api.get(f"{SYSTEM}/secrets/webhook")
    install(secret=SECRET, values={"size": 2})
    second = api.get(f"{SYSTEM}/secrets/webhook")
    assert (second["metadata"]["labels"]["size"], second["data"]) == ("2", first["data"])


def test_a_secret_that_someone_else_issued_is_not_kept(api, install, write_chart):
    write_chart("demo", "1.0.0", GENERATING)
    issued = {"tls.key": base64.b64encode(b"expires soon").decode()}
    api.create(f"{SYSTEM}/secrets", {"metadata": {"name": "webhook"}, "data": issued})
    install(secret=SECRET, values={"size": 1})
    assert api.get(f"{SYSTEM}/secrets/webhook")["data"] != issued


def config_maps(*names):
    return "\n---\n".join(
        f"{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}, data: {{a: b}}}}"
        for name in names
    )


def existing(api, *names):
    return [name for name in names if api.get(f"{SYSTEM}/configmaps/{name}")]


def test_an_object_that_leaves_a_chart_is_pruned_unless_a_service_has_taken_it(
    api, install, write_chart
):
    write_chart("demo", "1.0.0", config_maps("kept", "dropped", "taken"))
    write_chart("demo", "2.0.0", config_maps("kept"))
    install()
    moved = {OWNER_LABEL: None, SERVICE_LABEL: "mine"}
    api.patch(f"{SYSTEM}/configmaps/taken", {"metadata": {"labels": moved}})
    install(version="2.0.0")
    assert existing(api, "kept", "dropped", "taken") == ["kept", "taken"]


def test_the_unlabelled_objects_of_an_older_agent_are_adopted_and_pruned(api, install, write_chart):
    def config_map(name, data, **metadata):
        metadata |= {"name": name, "namespace": "kube-system"}
        return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}

    old = [api.apply(config_map(name, {"a": "old", "gone": "x"})) for name in ("stays", "goes")]
    record = {"digest": "earlier", "objects": json.dumps(list(map(api.path_of, old)))}
    api.apply(config_map("kubewright-demo", record, labels={"kubewright/add-on": "demo"}))
    write_chart("demo", "1.0.0", config_maps("stays"))
    install()
    adopted = api.get(f"{SYSTEM}/configmaps/stays")
    assert adopted["metadata"]["uid"] == old[0]["metadata"]["uid"]
    assert (adopted["metadata"]["labels"][OWNER_LABEL], adopted["data"]) == ("demo", {"a": "b"})
    assert existing(api, "goes") == []
    write_chart("demo", "2.0.0", config_maps("other"))
    install(version="2.0.0")
    assert existing(api, "stays", "other") == ["other"]
