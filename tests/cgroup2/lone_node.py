"""`kubewright`, except that an apply starts one worker, whose kubelet needs no API, and ends."""

import sys
from dataclasses import replace

from kubewright.__main__ import main
from kubewright.clouds.local import machine_spec
from kubewright.clouds.protocol import Launch
from kubewright.lifecycle import convergence

PODS = "/etc/static-pods"
_ALONE = [
    "--authentication-token-webhook=false",
    "--authorization-mode=AlwaysAllow",
    f"--pod-manifest-path={PODS}",
]
_real_config = machine_spec.machine_config


def _alone(service):
    if service.name != "kubelet":
        return service
    command = [part for part in service.command if not part.startswith("--kubeconfig")]
    needs = [need for need in service.needs if not need.startswith("https:")]
    return replace(service, command=command + _ALONE, needs=needs)


def _config(*arguments):
    config = _real_config(*arguments)
    services = [_alone(each) for each in config.services if each.name != "kube-proxy"]
    return replace(config, services=services)


def _bring_up(cluster, *_):
    cluster.fleet.launch([Launch("nodes")], cluster.keyring)
    sys.exit(0)


if __name__ == "__main__":
    machine_spec.machine_config, convergence.bring_up = _config, _bring_up
    sys.exit(main())
