"""The commands that reach into a cluster: `logs`, `shell`, `kubectl` and `load image`."""

import os
import signal
import subprocess
import sys
from typing import Annotated

import typer

from kubewright.cli.parsing.invocation import invocation
from kubewright.cli.parsing.verbs import Verb
from kubewright.cli.ui.output import say

_Node = Annotated[str, typer.Argument(metavar="NODE", help="As in `get instances`.")]


def logs(
    ctx: typer.Context,
    node: _Node,
    service: Annotated[
        str, typer.Argument(metavar="DAEMON", help="Like kubelet or etcd.", show_default=False)
    ] = "",
    tail: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Print only the last lines.")
    ] = None,
    follow: Annotated[bool, typer.Option("-f", "--follow", help="Print new lines too.")] = False,
) -> None:
    """Print the log of one of a node's daemons."""
    run = invocation(ctx)
    name = run.name()
    with run.store() as store:
        parts = store.cluster(name).follow_logs(node, service, tail=tail)
        text = next(parts)
    if text:
        say(text.removesuffix("\n"))
    for text in parts if follow else ():
        say(text, end="")


def shell(
    ctx: typer.Context,
    node: _Node,
    command: Annotated[
        list[str] | None, typer.Argument(metavar="[-- COMMAND...]", help="A shell if unset.")
    ] = None,
    user: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="The login; on aws the AMI's if unset, and on ssh the spec's."
        ),
    ] = None,
) -> None:
    """Open a shell on a node, or run a command there. On aws it uses ssh, through any bastion."""
    from kubewright.lifecycle.self_managed.machines.access import shell_command

    run = invocation(ctx)
    words = shell_command(run.context(), run.name(), node, command or [], user)
    os.execvp(words[0], words)


def kubectl(ctx: typer.Context) -> None:
    """Run the kubectl of the cluster's own version, with all the arguments that follow.

    It uses kubectl's current context. To name a cluster, put --name before this command.
    """
    from kubewright.directories import data_directory
    from kubewright.files import write_atomically
    from kubewright.lifecycle.use_cases import access
    from kubewright.lifecycle.use_cases.kubectl import kubectl_binary, tunnel
    from kubewright.pki.kubeconfig import to_yaml
    from kubewright.pki.kubeconfig_file import current_context, kubeconfig_paths

    run, environment = invocation(ctx), dict(os.environ)
    named = run.given_name() or run.default_name()
    name = named or current_context(kubeconfig_paths(None)) or run.name()
    with run.working() as context:
        binary = kubectl_binary(context, name)
    if named:
        # It holds no secret, and may outlive this process.
        file = data_directory() / "kubeconfigs" / context.state.cluster(name).read().id
        write_atomically(file, to_yaml(access.entry(context, name)).encode())
        environment["KUBECONFIG"] = str(file)
    if not (server := tunnel(run.context(), name)):
        os.execve(binary, ["kubectl", *ctx.args], environment)
    # The tunnel lives in this process, which leaves Ctrl-C to kubectl. A plugin's name comes first.
    signal.signal(signal.SIGINT, lambda *_: None)
    end = ctx.args.index("--") if "--" in ctx.args else len(ctx.args)
    words = [str(binary), *ctx.args[:end], f"--server={server}", *ctx.args[end:]]
    raise typer.Exit(subprocess.run(words, env=environment).returncode)


def load_image(
    ctx: typer.Context,
    archive: Annotated[
        list[str],
        typer.Argument(
            metavar="FILE|NAME...",
            help="An OCI or `docker save` archive, - for stdin, or an image of Docker or Podman.",
        ),
    ],
) -> None:
    """Load images into every node, and into those that are added later."""
    run = invocation(ctx)
    name = run.name()
    for source in archive:
        with run.store() as store:
            images = store.cluster(name).load_image(sys.stdin.buffer if source == "-" else source)
        for image in images:
            say(f"Loaded {image}")


app = Verb("load", "Load images into a cluster on the local or the ssh cloud.")
app.add("image", load_image)
