"""Two clients that never retry: one writes objects, the other calls a Service."""

import base64
import itertools
import json
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass, field

import urllib3
from ruamel.yaml import YAML

from kubewright.kube.client import Client, tls_context
from kubewright.lifecycle.context import Context
from kubewright.lifecycle.use_cases.access import credential
from kubewright.store.state import open_state
from tests.e2e.users import eventually, pod

PORT = 18081
PUBLISHED = {"local": {"ports": [{"hostPort": PORT, "nodePort": 30081}]}}
_OBJECTS = "/api/v1/namespaces/default/configmaps"


def context_of(user, **more):
    return Context(open_state(f"file://{user.home}/.local/share/kubewright/state"), **more)


def serve_web(user, replicas=2, min_available=1):
    # As any server must, it goes on serving until every node has stopped sending it calls.
    script = "echo up > /tmp/index.html; httpd -f -p 80 -h /tmp & trap 'sleep 4; exit' TERM; wait"
    probe = {"readinessProbe": {"httpGet": {"port": 80}, "periodSeconds": 1, "timeoutSeconds": 5}}
    template = pod("web", script, container=probe, terminationGracePeriodSeconds=10)
    selector = {"matchLabels": {"pod": "web"}}
    parts = {
        ("apps/v1", "Deployment"): {
            "replicas": replicas,
            "selector": selector,
            "template": {"metadata": {"labels": {"pod": "web"}}, "spec": template["spec"]},
        },
        ("policy/v1", "PodDisruptionBudget"): {"minAvailable": min_available, "selector": selector},
        ("v1", "Service"): {
            "type": "NodePort",
            "selector": {"pod": "web"},
            "ports": [{"port": 80, "nodePort": 30081}],
        },
    }
    user.create(
        *(
            {"apiVersion": version, "kind": kind, "metadata": {"name": "web"}, "spec": spec}
            for (version, kind), spec in parts.items()
        )
    )
    user.kubectl("rollout", "status", "deployment/web", "--timeout=120s")


def call_web():
    url, headers = f"http://127.0.0.1:{PORT}", {"Connection": "close"}
    assert urllib3.request("GET", url, headers=headers, timeout=10, retries=False).data == b"up\n"
    return True


@dataclass
class Tally:
    written: list = field(default_factory=list)
    calls: int = 0
    failures: list = field(default_factory=list)


@contextmanager
def unbroken_traffic(user, name):
    """Fails unless every write is accepted and kept, and every call is answered."""
    tally, done, numbers = Tally(), threading.Event(), itertools.count()
    label = f"run-{time.time_ns()}"

    def write():
        # As kubectl does on each run: the kubeconfig as it is now, and a new credential.
        (entry,) = YAML(typ="safe").load(user.home / ".kube/config")["clusters"]
        ca = base64.b64decode(entry["cluster"]["certificate-authority-data"]).decode()
        issued = credential(context_of(user), name)["status"]
        tls = tls_context(ca, issued["clientCertificateData"], issued["clientKeyData"])
        metadata = {"name": f"{label}-{next(numbers)}", "labels": {"writer": label}}
        Client(entry["cluster"]["server"], tls).create(_OBJECTS, {"metadata": metadata})
        tally.written.append(metadata["name"])

    def call():
        tally.calls += call_web()

    def repeat(work, pause):
        due = time.monotonic()
        while not done.wait(max((due := due + pause) - time.monotonic(), 0)):
            try:
                work()
            except Exception as error:
                cause = repr(error.__cause__ or "")
                tally.failures.append(f"{time.strftime('%X')} {work.__name__}: {error!r} {cause}")

    eventually(lambda: all(call_web() for _ in range(10)))
    threads = [threading.Thread(target=repeat, args=each) for each in ((write, 0.5), (call, 0.2))]
    for thread in threads:
        thread.start()
    try:
        yield tally
    finally:
        done.set()
        for thread in threads:
            thread.join()
    assert tally.failures == [], json.dumps(tally.failures, indent=1)
    kept = {each["metadata"]["name"] for each in user.get("configmaps", "-l", f"writer={label}")}
    assert kept == set(tally.written)
    assert min(len(kept), tally.calls) > 20
