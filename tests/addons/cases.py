"""The distinct releases that the agent can be given for each chart, and the digest of them all."""

import hashlib
import json
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from kubewright.addons.chart import Chart
from kubewright.addons.releases import for_agent
from kubewright.clouds.aws.add_ons import catalog
from kubewright.clouds.aws.add_ons.context import AwsAddOnContext
from kubewright.node.agent.charts import api_versions
from kubewright.registry import descriptor_of
from kubewright.spec.versions import minor_text
from tests.addons.node_pools import node_pool_objects
from tests.addons.settings import all_settings

CHECKED = Path(__file__).with_name("checked.json")
VERSIONS = descriptor_of("aws").kubernetes_versions


@dataclass(frozen=True)
class Case:
    label: str
    setting: AwsAddOnContext
    chart: Chart

    @property
    def release(self):
        role = f"arn:aws:iam::123456789012:role/{self.chart.name}" if self.setting.uses_irsa else ""
        return for_agent(self.setting, self.chart, role)

    def __str__(self):
        return f"{self.chart.name} {self.chart.version} on {self.setting.kubernetes} ({self.label})"


def cases_of(label, setting):
    return {chart.name: Case(label, setting, chart) for chart in catalog.charts(setting)}


@cache
def distinct(kubernetes):
    """By chart, one case for each release that differs from the others."""
    found = defaultdict(dict)
    for label, setting in all_settings(kubernetes).items():
        for name, case in cases_of(label, setting).items():
            found[name].setdefault(json.dumps(case.release, sort_keys=True), case)
    return {name: list(cases.values()) for name, cases in found.items()}


def digests():
    """By chart, its pinned releases and a digest of everything that they are rendered with."""
    found = {}
    for name in sorted(distinct(VERSIONS[-1])):
        inputs = {
            minor_text(kubernetes): [
                api_versions(kubernetes),
                sorted(json.dumps(c.release, sort_keys=True) for c in distinct(kubernetes)[name]),
            ]
            for kubernetes in VERSIONS
        }
        if name == "karpenter":
            inputs["objects"] = json.dumps(list(node_pool_objects()), sort_keys=True)
        found[name] = {
            "releases": sorted({distinct(each)[name][0].chart.version for each in VERSIONS}),
            "digest": hashlib.sha256(json.dumps(inputs).encode()).hexdigest(),
        }
    return found


def unchecked():
    """The charts whose pins or values have changed since the last passing check."""
    checked = json.loads(CHECKED.read_text())
    return [name for name, now in digests().items() if checked.get(name) != now]


def pinned(names):
    """One release for each archive that the named charts are pinned to, by its file's name."""
    releases = (distinct(each)[name][0].release for each in VERSIONS for name in names)
    return {"{chart}-{version}.tgz".format(**release): release for release in releases}
