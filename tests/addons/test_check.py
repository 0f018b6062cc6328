"""`make check-addons` finds the faults that it is for, shown on small charts."""

import subprocess
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from kubewright.events import ignore
from kubewright.services.tools import binary
from tests.addons import check, effects, rules
from tests.addons.cases import cases_of
from tests.addons.dry_run import DryRun
from tests.addons.renderer import Renderer
from tests.addons.settings import EVERYTHING, setting

pytestmark = pytest.mark.binaries

NAME = "external-dns"
TEMPLATE = """\
apiVersion: apps/v1
kind: Deployment
metadata: {name: external-dns}
spec:
  replicas: {{ .Values.replicas }}
  selector: {matchLabels: {app: dns}}
  template:
    metadata: {labels: {app: dns}}
    spec:
      serviceAccountName: other
      dnsPolicy: {{ .Values.dnsPolicy | default "ClusterFirst" }}
      tolerations: [{operator: Exists}]
      containers: [{name: main, image: dns, {{ .Values.field | default "workingDir" }}: /}]
"""


@pytest.fixture
def case(write_chart):
    def with_values(**values):
        chart = replace(real.chart, values=values)
        return replace(real, chart=chart)

    real = cases_of("test", setting(EVERYTHING))[NAME]
    write_chart(NAME, real.chart.version, TEMPLATE)
    return with_values


def test_a_value_that_is_misspelt_or_overwritten_is_found(case, tmp_path):
    cases = [case(replicas=1, image={"tga": "v1"}, dnsPolicy="None")]
    assert effects.idle_values(Renderer(tmp_path), cases) == ["image.tga", "dnsPolicy"]


def test_a_field_that_the_chart_ignores_is_found(case, tmp_path):
    found = list(effects.idle_fields(Renderer(tmp_path), [NAME], "1.34.3"))
    assert f"{NAME}: the field externalDns.watchIngress has no effect" in found


def test_a_workload_that_breaks_the_rules_is_found(case, tmp_path):
    one = case(replicas=1)
    assert list(rules.violations(one, Renderer(tmp_path).objects(one))) == [
        "external-dns has no priority class",
        "external-dns tolerates a cordon, so it would come back to a drained node",
        "external-dns does not run as external-dns, which its IAM role trusts",
    ]


def test_the_dry_run_reports_refusals_and_creates_nothing(api, case, tmp_path):
    def refusals(**values):
        return list(dry_run.refusals(Renderer(tmp_path).objects(case(**values)), "kube-system"))

    dry_run = DryRun(api, list)
    assert refusals(replicas=1) == []
    assert "must be greater than or equal to 0" in refusals(replicas=-1)[0]
    assert "workingDirectory" in refusals(replicas=1, field="workingDirectory")[0]
    assert api.find("/apis/apps/v1/deployments") == []


def test_a_directory_that_lacks_a_chart_is_refused(tmp_path):
    with pytest.raises(SystemExit, match=r"lacks .*cilium-1\.19\.\d+\.tgz"):
        check.main([str(tmp_path)])


def test_a_chart_is_downloaded_from_its_repository(write_chart, tmp_path):
    write_chart("demo", "1.0.0", "")
    subprocess.run([binary("helm", ignore), "repo", "index", tmp_path / "charts"], check=True)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "charts")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        release = {"repository": f"http://127.0.0.1:{server.server_port}", "chart": "demo"}
        try:
            check.download({"demo-1.0.0.tgz": release | {"version": "1.0.0"}}, tmp_path)
            with pytest.raises(SystemExit, match=r"Cannot get demo-2\.0\.0\.tgz from http"):
                check.download({"demo-2.0.0.tgz": release | {"version": "2.0.0"}}, tmp_path)
        finally:
            server.shutdown()
    assert (tmp_path / "demo-1.0.0.tgz").is_file()
