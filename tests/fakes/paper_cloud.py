"""`kubewright`, with a cloud that builds nothing: a cluster is only its record and its keys.

It lets the provider be tried on many configurations. tests/e2e has the real thing.
"""

from tests.fakes.altered import run_altered


def replace(owner, name, value):
    """Not unittest.mock, which each of the provider's processes would pay to import."""
    # A plain assignment to a name that has moved would succeed, and real clusters would start.
    assert hasattr(owner, name), name
    setattr(owner, name, value)


def build_nothing():
    from kubewright.clouds.local.cloud import LocalCloud
    from kubewright.graph.plan import Plan
    from kubewright.lifecycle import apply, convergence, plan

    def plan_of_the_spec(cluster, **options):
        stored = cluster.record.documents if cluster.record else []
        changes = plan.spec_changes(stored, cluster.manifest.documents())
        return Plan(cluster.manifest.name, tuple(changes))

    replace(LocalCloud, "prepare", lambda self: None)
    replace(convergence, "deliver", lambda *arguments: None)
    replace(apply, "plan_cluster", plan_of_the_spec)
    replace(plan, "plan_cluster", plan_of_the_spec)


if __name__ == "__main__":
    run_altered(build_nothing)
