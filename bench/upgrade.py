"""How long a cluster of five nodes takes to upgrade, beside how long it took to make."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench.figures import ratio, seconds
from bench.local_cluster import BARE, bare_start
from tests.e2e.users import manifest, user_at

RUNS = 3


def measure() -> Iterator[str]:
    times = {"1.33": [], "1.34": []}
    bare = []
    for _ in range(RUNS):
        bare += [bare_start(), bare_start()]
        with tempfile.TemporaryDirectory() as home, user_at(Path(home)) as user:
            for version, samples in times.items():
                spec = manifest("demo", 3, 2, cluster={"kubernetesVersion": version})
                apply = partial(user.kubewright, "apply", "-f-", "--yes", stdin=spec)
                samples.append(seconds(apply))
            user.assert_plan_is_empty("demo")
    yield ratio("Upgrade of five nodes", times["1.34"], BARE, bare, 10)
    yield ratio("The same", times["1.34"], "their creation", times["1.33"], 4)
