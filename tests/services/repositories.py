"""Small repositories in the current directory, and what their service `a` renders."""

from pathlib import Path

from kubewright.lifecycle.context import Context
from kubewright.lifecycle.dispatch import desired_cluster
from kubewright.spec.loader import parse
from kubewright.store.state import open_state
from tests.spec.samples import manifest

MAP = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata: {k: v}\n"
CHART = {"c/Chart.yaml": "apiVersion: v2\nname: c\nversion: 1.0.0\n"}


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def rendered(service):
    documents = parse(manifest(f"services: {{a: {service}}}").encode(), "c.yaml")
    return desired_cluster(Context(open_state()), "demo", documents).rendering().rendered["a"]
