"""`kubewright`, except that an apply starts one worker, whose kubelet needs no API, and ends."""

import sys
from dataclasses import replace

from kubewright.__main__ import main
from kubewright.clouds.fleet import Launch
from kubewright.clouds.local import machine_spec
from kubewright.lifecycle.self_managed import reconcile

PODS = "/etc/static-pods"
_ALONE = [
    "--authentication-token-webhook=false",
    "--authorization-mode=AlwaysAllow",
    f"--pod-manifest-path={PODS}",
]
_real_config = machine_spec.machine_config


def _alone(daemon):
    if daemon.name != "kubelet":
        return daemon
    command = [part for part in daemon.command if not part.startswith("--kubeconfig")]
    needs = [need for need in daemon.needs if not need.startswith("https:")]
    return replace(daemon, command=command + _ALONE, needs=needs)


def _config(*arguments):
    config = _real_config(*arguments)
    daemons = [_alone(each) for each in config.daemons if each.name != "kube-proxy"]
    return replace(config, daemons=daemons)


def _bring_up(cluster, *_):
    cluster.fleet.launch([Launch("nodes")], cluster.keyring)
    sys.exit(0)


if __name__ == "__main__":
    machine_spec.machine_config, reconcile.bring_up = _config, _bring_up
    sys.exit(main())
