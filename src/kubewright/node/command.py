"""The verbs of `kubewright-agent`. Stored machine configurations name them, so none may change.

Each verb imports only what it needs, since some stay resident on every node.
"""

from __future__ import annotations

import sys
from pkgutil import resolve_name

from kubewright.node.config.machine import AGENT, BOOT


def main(platform_class: str = "") -> None:
    """Run a verb. `platform_class` names a systemd host's `HostPlatform`, as module:Class."""
    match sys.argv[1:]:
        case ["run"]:
            from kubewright.node.init.builtin import run_as_process_one

            run_as_process_one()
        case ["install"]:
            from kubewright.node.init.systemd import enable_at_boot

            enable_at_boot(BOOT, [*AGENT, "boot"])
        case ["boot"]:
            from kubewright.node.agent.boot import boot

            boot(resolve_name(platform_class)())
        case ["watch"]:
            from kubewright.node.agent.watch import watch

            watch(resolve_name(platform_class)())
        case ["await", daemon, *needs]:
            from kubewright.node.init.systemd import await_needs

            await_needs(daemon, needs)
        case ["await-hooks", *images]:
            from kubewright.node.agent.hooks import await_hooks

            await_hooks(images)
        case ["prepare-hook", image, container]:
            from kubewright.node.agent.hooks import prepare_hook

            prepare_hook(image, container)
        case ["network-policy", server]:
            from kubewright.node.network_policy import daemon as enforcement

            enforcement.run(server)
        case ["etcd", *arguments]:
            from kubewright.node.etcd_manager.command import run

            run(arguments)
        case unknown:
            sys.exit(f"kubewright-agent has no command {' '.join(unknown)!r}")
