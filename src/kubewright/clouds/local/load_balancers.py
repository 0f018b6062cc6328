"""Configure the controller for Services of type LoadBalancer."""

from __future__ import annotations

from kubewright.addons.rbac import binding, cluster_role
from kubewright.clouds.local.runtime.service_controller import USER
from kubewright.kube.client import Object
from kubewright.node.config.machine import AGENT, Certificate, Daemon
from kubewright.node.config.parts import API_ANSWERS, LOCAL_API, Parts

_API_USER = f"kubewright:{USER}"


def service_controller() -> Parts:
    return Parts(
        daemons=[Daemon(USER, [*AGENT, USER], needs=[LOCAL_API + API_ANSWERS])],
        certificates=[Certificate(USER, "kubernetes", _API_USER, ["client"])],
    )


def service_controller_access() -> list[Object]:
    rules = ("", ["services"], ["list", "watch"]), ("", ["services/status"], ["patch"])
    return [
        cluster_role(_API_USER, *rules),
        binding(_API_USER, _API_USER, kind="User", name=_API_USER),
    ]
