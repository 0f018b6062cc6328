"""The commands that create, get and delete a cluster's secrets and its SSH public key."""

import os
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from kubewright.cli.parsing import options
from kubewright.cli.parsing.invocation import Invocation, invocation
from kubewright.cli.parsing.verbs import Verb
from kubewright.cli.ui.output import note, say, say_documents, say_table

_MAX_KEY_BYTES = 2**16
_KeyFile = Annotated[
    Path, typer.Option("-i", "--ssh-public-key", "--pubkey", metavar="FILE", help="A .pub file.")
]
_Names = Annotated[list[str] | None, typer.Argument(metavar="SECRET...", help="All if unset.")]


def create_secret(
    ctx: typer.Context,
    file: Annotated[
        str, typer.Option("-f", "--filename", metavar="PATH", help="A file, or - for stdin.")
    ],
    cluster: options.Cluster = None,
    force: Annotated[
        bool, typer.Option("--force", help="Replace the secret if it exists.")
    ] = False,
) -> None:
    from kubewright.lifecycle.use_cases import secrets

    run, secret = invocation(ctx), str(ctx.command.name)
    name = run.name(cluster)
    content = sys.stdin.buffer.read() if file == "-" else Path(file).read_bytes()
    with run.working() as context:
        secrets.create(context, name, secret, content, force=force)
    _say_stored(run, name, f"Stored the secret {secret}")


def get_secrets(
    ctx: typer.Context,
    names: _Names = None,
    output: Annotated[
        Literal["table", "plaintext"] | None,
        typer.Option("-o", "--output", help="plaintext prints the secrets themselves."),
    ] = None,
) -> None:
    """List the secrets that `create secret` stored."""
    from kubewright.lifecycle.use_cases import secrets

    run = invocation(ctx)
    context, cluster = run.context(), run.name()
    found = secrets.names(context, cluster, names or ())
    if output == "plaintext":
        for name in found:
            say(secrets.content(context, cluster, name))
    elif found:
        say_table(["NAME"], ([name] for name in found))
    else:
        note(f"The cluster {cluster} has no secrets.")


def delete_secret(
    ctx: typer.Context,
    secret: Annotated[str, typer.Argument(metavar="SECRET", help="As `get secrets` lists it.")],
) -> None:
    """Stop giving a secret to a cluster's new machines."""
    from kubewright.lifecycle.use_cases import secrets

    run = invocation(ctx)
    name = run.name(ask_kubectl=False)
    with run.working() as context:
        secrets.delete(context, name, secret)
    _say_stored(run, name, f"Deleted the secret {secret}")


def create_ssh_key(ctx: typer.Context, file: _KeyFile, cluster: options.Cluster = None) -> None:
    """Store the SSH public key for a cluster's machines, in place of any other."""
    _store_ssh_key(invocation(ctx), invocation(ctx).name(cluster), file)


def create_named_ssh_key(
    ctx: typer.Context,
    file: _KeyFile,
    key: Annotated[str, typer.Argument(metavar="KEY", help="It has no effect.")] = "admin",
) -> None:
    """Do as `create sshpublickey` does, in the words of earlier kOps."""
    _store_ssh_key(invocation(ctx), invocation(ctx).name(), file)


def get_ssh_keys(
    ctx: typer.Context, cluster: options.Cluster = None, output: options.Format = None
) -> None:
    """Show a cluster's SSH public key."""
    from kubewright.lifecycle.use_cases import specs

    run = invocation(ctx)
    documents = specs.read(run.context(), name := run.name(cluster))
    keys = [each for each in documents if each["kind"] == "SSHCredential"]
    if output_format := options.data_format(ctx, output):
        say_documents(keys, output_format)
    elif keys:
        say_table(("NAME", "KEY"), ((k["metadata"]["name"], k["spec"]["publicKey"]) for k in keys))
    else:
        note(f"The cluster {name} has no SSH public key.")


def delete_ssh_key(ctx: typer.Context, cluster: options.Cluster = None) -> None:
    """Remove the SSH public key from a cluster's stored spec."""
    from kubewright.lifecycle.use_cases import secrets

    run = invocation(ctx)
    name = run.name(cluster, ask_kubectl=False)
    with run.working() as context:
        secrets.set_ssh_key(context, name, None)
    _say_stored(run, name, "Deleted the SSH public key")


def read_public_key(path: Path) -> str:
    # Unlike Path.expanduser, this leaves an unknown ~user alone instead of raising.
    with Path(os.path.expanduser(path)).open(encoding="utf-8-sig", errors="replace") as file:  # noqa: PTH111
        return file.read(_MAX_KEY_BYTES)


def _store_ssh_key(run: Invocation, name: str, file: Path) -> None:
    from kubewright.lifecycle.use_cases import secrets

    with run.working() as context:
        secrets.set_ssh_key(context, name, read_public_key(file))
    _say_stored(run, name, "Stored the SSH public key")


def _say_stored(run: Invocation, name: str, what: str) -> None:
    command = run.command("reconcile", "cluster", name)
    say(f"{what} of the cluster {name}. To see what that changes:\n  {command}")


create = Verb("secret", "Store a secret that a cluster's machines get.")
create.add("encryptionconfig", create_secret, "Store the API server's EncryptionConfiguration.")
create.add("dockerconfig", create_secret, "Store the config.json with which nodes pull images.")
create.add("backupcredentials", create_secret, "Store the access key for ssh.backupStore.")
create.add("sshpublickey", create_named_ssh_key)
