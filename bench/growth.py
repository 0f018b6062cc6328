"""How time and memory grow when the input is ten times the usual."""

import json
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from bench.figures import ratio
from tests.e2e.users import User, manifest

RUNS = 3
# From a small process, because a child's peak starts at its parent's size.
_PEAK = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def groups(user: User, count: int) -> list[str]:
    """A plan of a new cluster."""
    group = {"apiVersion": "kubewright/v1", "kind": "InstanceGroup", "spec": {"role": "Node"}}
    more = (json.dumps(group | {"metadata": {"name": f"g{n}"}}) for n in range(count - 2))
    (user.home / "c.yaml").write_text("\n---\n".join([manifest("a"), *more]))
    return ["apply", "-f", "c.yaml"]


def clusters(user: User, count: int) -> list[str]:
    """A listing of the store."""
    for number in range(count):
        text = manifest(f"c{number}").replace(
            '"metadata": {', f'"metadata": {{"labels": {{"kops.k8s.io/cluster": "c{number}"}}, '
        )
        (user.home / f"c{number}.yaml").write_text(text)
    user.kubewright("create", "-f", ".")
    return ["get", "clusters"]


def objects(user: User, count: int) -> list[str]:
    """A plan of a new cluster, whose one service has them all."""
    form = "apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: c{0}}}\ndata: {{a: b{0}}}\n"
    (user.home / "many.yml").write_text("---\n".join(map(form.format, range(count))))
    services = {"services": {"many": {"manifests": ["many.yml"]}}}
    (user.home / "c.yaml").write_text(manifest("a", cluster=services))
    return ["apply", "-f", "c.yaml"]


def kustomized(user: User, count: int) -> list[str]:
    """The same, in services of 100 objects that each go through kustomize."""
    objects(user, 100)
    services = {
        f"s{n}": {"manifests": ["many.yml"], "namespace": f"n{n}"} for n in range(count // 100)
    }
    (user.home / "c.yaml").write_text(manifest("a", cluster={"services": services}))
    return ["apply", "-f", "c.yaml"]


def overlaid(user: User, count: int) -> list[str]:
    """The same, in one service with a namespace, an image and a patch."""
    objects(user, count)
    label = [{"op": "add", "path": "/metadata/labels", "value": {"a": "b"}}]
    service = {"manifests": ["many.yml"], "namespace": "n"}
    service["images"] = [{"name": "app", "newTag": "v2"}]
    service["patches"] = [{"patch": label, "target": {"kind": "ConfigMap"}}]
    (user.home / "c.yaml").write_text(manifest("a", cluster={"services": {"many": service}}))
    return ["apply", "-f", "c.yaml"]


def measure() -> Iterator[str]:
    cases = (groups, 10), (clusters, 10), (objects, 1000), (kustomized, 1000), (overlaid, 1000)
    for case, usual in cases:
        small, large = (_samples(case, count) for count in (usual, usual * 10))
        title, versus = f"{usual * 10} {case.__name__}", f"{usual} of them"
        yield ratio(title, large[0], versus, small[0], 12 if case is overlaid else 10)
        yield f"  memory: {large[1]:.0f} MB against {small[1]:.0f} MB"


def _samples(case: Callable[[User, int], list[str]], count: int) -> tuple[list[float], float]:
    with tempfile.TemporaryDirectory() as home:
        user, times = User(Path(home)), []
        command = [sys.executable, "-c", _PEAK, "kubewright", *case(user, count)]
        for _ in range(RUNS):
            started = time.monotonic()
            peak = user.run(*command).stdout
            times.append(time.monotonic() - started)
        return times, int(peak) / 1024
