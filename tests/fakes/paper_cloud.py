"""`kubewright`, with a cloud that builds nothing: a cluster is only its record and its keys.

It lets the provider be tried on many configurations. tests/e2e has the real thing.
If the file that PAPER_CLOUD names exists, it says what the live cluster adds to each plan, and
whether an apply fails.
"""

import json
import os
from pathlib import Path

from tests.fakes.altered import run_altered


def replace(owner, name, value):
    """Not unittest.mock, which each of the provider's processes would pay to import."""
    # A plain assignment to a name that has moved would succeed, and real clusters would start.
    assert hasattr(owner, name), name
    setattr(owner, name, value)


def live():
    file = Path(os.environ.get("PAPER_CLOUD", ""))
    return json.loads(file.read_text()) if file.is_file() else {}


def build_nothing():
    from kubewright.clouds.local.cloud import LocalCloud
    from kubewright.errors import KubewrightError
    from kubewright.graph.plan import Action, Change, DataLoss, Difference, Disruption, Plan
    from kubewright.lifecycle.self_managed import reconcile
    from kubewright.lifecycle.use_cases import apply, plan

    def plan_of_the_spec(cluster, options):
        stored = cluster.record.documents if cluster.record else []
        changes = plan.spec_changes(stored, cluster.manifest.documents())
        changes += plan.plan_protection(cluster)
        changes += [change(**each) for each in live().get("changes", ())]
        return Plan(cluster.manifest.name, tuple(changes), tuple(live().get("warnings", ())))

    def change(action, kind, name, disruption="nothing", differences=(), loss=None, **more):
        found = tuple(Difference(*each) for each in differences)
        more["data_loss"] = loss and DataLoss(*loss)
        return Change(Action(action), kind, name, found, Disruption(disruption), **more)

    def deliver(*arguments, **options):
        if failure := live().get("failure"):
            raise KubewrightError(failure)

    replace(LocalCloud, "prepare", lambda self: None)
    replace(reconcile, "deliver", deliver)
    replace(apply, "plan_cluster", plan_of_the_spec)
    replace(plan, "plan_cluster", plan_of_the_spec)


if __name__ == "__main__":
    run_altered(build_nothing)
