"""The entry point. It imports as little as it can until it knows which interface is meant."""

import gc
import sys

from kubewright import crashes


def main() -> int:
    hooks = crashes.Hooks()
    # Most of what a command allocates is modules and API models, which no collection would free.
    gc.set_threshold(1_000_000)
    match sys.argv[1:]:
        # What the installed shim runs, three times for each `terraform plan`.
        case ["provider", "serve", name, version]:
            # Terraform shows what a plugin prints in place of its handshake, and hides stderr.
            hooks.stream = sys.stdout
            from kubewright.provider.main import serve_provider

            return serve_provider(name, version)
        case ["credential", "--state", state, "--name", name]:
            from kubewright.cli.plugin import answer_kubectl

            code = answer_kubectl(state, name)
        case _:
            from kubewright.cli.main import main as run_command

            code = run_command()
    # Nor need they be searched on the way out.
    gc.freeze()
    return code or int(hooks.crashed)


if __name__ == "__main__":
    sys.exit(main())
