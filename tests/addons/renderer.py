"""Renders charts from a directory with the agent's own code, each distinct input only once."""

import json
import sys
from unittest.mock import patch

from kubewright.clouds.aws.agent.controllers import give_credentials
from kubewright.events import ignore
from kubewright.node.agent import charts
from kubewright.services.tools import binary


class Renderer:
    def __init__(self, mirror):
        """`mirror` has the archives in charts/, as `assets.fileRepository` does."""
        self._mirror, self._helm = str(mirror), str(binary("helm", ignore))
        self._renderings, self._secrets = {}, {}
        self.runs = 0

    def objects(self, case, values=None):
        """What the agent would apply for a case, or for the case with other values."""
        release = case.release if values is None else case.release | {"values": values}
        key = json.dumps([case.chart.name, release["version"], case.setting.kubernetes])
        key += json.dumps(release["values"], sort_keys=True)
        if key not in self._renderings:
            # Interned, since most objects are the same in every rendering of their chart.
            made = self._render(case, release)
            self._renderings[key] = [sys.intern(json.dumps(each)) for each in made]
        return self._fitted(case, release, map(json.loads, self._renderings[key]))

    def again(self, case, served=None):
        """A new rendering, in which the chart may be told of every API that a server has."""
        apis = served or charts.api_versions(case.setting.kubernetes)
        with patch.object(charts, "api_versions", lambda _: apis):
            return self._fitted(case, case.release, self._render(case, case.release))

    def _render(self, case, release):
        """As on a cluster that has the add-on already, and so any Secret that it generates."""
        if generated := release.get("secret"):
            if case.chart.name not in self._secrets:
                self._secrets[case.chart.name] = next(
                    each
                    for each in self._template(case, release)
                    if (each["kind"], each["metadata"]["name"]) == ("Secret", generated["name"])
                )
            release = charts.with_secret(release, self._secrets[case.chart.name])
        return self._template(case, release)

    def _template(self, case, release):
        self.runs += 1
        name, kubernetes = case.chart.name, case.setting.kubernetes
        return charts.render(name, release, kubernetes, self._mirror, self._helm)

    def _fitted(self, case, release, objects):
        objects = list(objects)
        give_credentials(objects, release, case.setting.region)
        return objects
