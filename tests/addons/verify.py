"""The part of `make check-addons` that needs no network: `verify MIRROR CHART...`."""

import json
import sys
from functools import partial

from kubewright.addons.coredns import coredns
from kubewright.clouds.aws.add_ons import catalog
from kubewright.errors import KubewrightError
from kubewright.registry import descriptor_of
from kubewright.spec.versions import minor
from tests.addons import effects, rules
from tests.addons.cases import CHECKED, VERSIONS, cases_of, digests, distinct
from tests.addons.dry_run import DryRun
from tests.addons.node_pools import node_pool_objects
from tests.addons.renderer import Renderer
from tests.addons.server import api_server, served
from tests.addons.settings import EVERYTHING, NETWORKS, all_settings, setting

say = partial(print, flush=True)


def problems(renderer, names):
    servers = {minor(each): each for each in descriptor_of("local").kubernetes_versions}
    tried = set()
    for kubernetes in reversed(VERSIONS):
        cases = {name: distinct(kubernetes)[name] for name in names}
        say(f"Kubernetes {kubernetes}: {sum(map(len, cases.values()))} configurations")
        for name in names:
            yield from _rendering(renderer, cases[name])
            if (release := (name, cases[name][0].chart.version)) not in tried:
                tried.add(release)
                yield from _values(renderer, cases[name])
        yield from effects.idle_fields(renderer, names, kubernetes)
        yield from _ports(renderer, kubernetes)
        if server := servers.get(minor(kubernetes)):
            with api_server(server) as api:
                yield from _on_server(renderer, api, kubernetes, cases)


def _rendering(renderer, cases):
    for case in cases:
        try:
            objects = renderer.objects(case)
        except KubewrightError as error:
            raise KubewrightError(f"{case}: {error.message}") from error
        yield from (f"{case}: {each}" for each in rules.violations(case, objects))


def _values(renderer, cases):
    chart = cases[0].chart
    for path in effects.idle_values(renderer, cases):
        yield f"{chart.name} {chart.version}: the value {path} has no effect"
    for case in {bool(each.chart.secret): each for each in reversed(cases)}.values():
        if renderer.again(case) != renderer.objects(case):
            yield f"{case}: two renderings differ"


def _ports(renderer, kubernetes):
    for network in NETWORKS:
        cluster = setting(EVERYTHING | {"networking": network}, kubernetes=kubernetes)
        cases = cases_of(f"{network}", cluster).values()
        objects = [each for case in cases for each in renderer.objects(case)]
        for port in rules.port_conflicts(objects):
            yield f"with {network} on {kubernetes}, two add-ons take the host's port {port}"


def _on_server(renderer, api, kubernetes, cases):
    apis = served(api)
    for first, *_ in cases.values():
        if renderer.again(first, apis) != renderer.objects(first):
            yield f"{first}: it asks for an API that the server has and Helm is not told of"

    def crds():
        objects = (e for found in distinct(kubernetes).values() for e in renderer.objects(found[0]))
        own = catalog.objects(setting(EVERYTHING, kubernetes=kubernetes))
        return (each for each in (*objects, *own) if each["kind"] == "CustomResourceDefinition")

    dry_run = DryRun(api, crds)
    for case in (each for found in cases.values() for each in found):
        refusals = dry_run.refusals(renderer.objects(case), case.chart.namespace)
        yield from (f"{case}: {each}" for each in refusals)
    for label, cluster in all_settings(kubernetes).items():
        # The server has only IPv4 addresses for Services.
        own = catalog.objects(cluster) + (
            [] if cluster.spec.is_ipv6 else coredns(cluster.spec, "coredns")
        )
        yield from (f"{label}: {each}" for each in dry_run.refusals(own, "kube-system"))
    for each in dry_run.refusals(list(node_pool_objects()), "kube-system"):
        yield f"Karpenter's objects: {each}"
    say(f"  {len(dry_run)} distinct objects sent to the API server as a dry run")


def main(mirror, *names):
    renderer, failed = Renderer(mirror), False
    try:
        for problem in problems(renderer, names):
            say(f"FAILED {problem}")
            failed = True
    except KubewrightError as error:
        sys.exit(f"FAILED {error.message}")
    if failed:
        sys.exit(f"The check failed, so {CHECKED.name} is unchanged.")
    CHECKED.write_text(json.dumps(digests(), indent=2) + "\n")
    say(f"Passed, after {renderer.runs} runs of Helm. Commit {CHECKED.name} if it has changed.")


if __name__ == "__main__":
    main(*sys.argv[1:])
