"""The commands `rotate ca` and `rotate keys`."""

from typing import Annotated, Literal

import typer

from kubewright.cli.commands.access import merge_entry, warning_of_kubeconfig
from kubewright.cli.parsing import options
from kubewright.cli.parsing.invocation import Invocation, invocation
from kubewright.cli.parsing.verbs import Verb
from kubewright.cli.ui.output import say

_STAGES = {
    "trust": "new CAs are trusted beside the old. Then export each kubeconfig again.",
    "issue": "certificates come from the new ones. Then renew each --admin kubeconfig.",
    "distrust": "the old ones are dropped, and whatever they signed stops working.",
}
_KEY_STAGES = {
    "trust": "a new service account key and encryption key are accepted beside the old.",
    "issue": "tokens and Secrets use the new ones. Then export each --as login again.",
    "distrust": "tokens of the old key stop working, and the store gets a new key too.",
}
_Until = Annotated[
    Literal["trust", "issue", "distrust"],
    typer.Option(help="The last stage to run now, so that other clients can catch up."),
]


def rotate_ca(
    ctx: typer.Context,
    cluster: options.Cluster = None,
    yes: options.Yes = False,
    until: _Until = "distrust",
    allow_data_loss: options.AllowDataLoss = None,
) -> None:
    """Replace the cluster's CAs in three stages, or go on with a rotation."""
    from kubewright.cli.data_loss import explaining_refusal
    from kubewright.lifecycle.self_managed import rotation

    run = invocation(ctx)
    name = run.name(cluster, ask_kubectl=False)
    stages = rotation.remaining_stages(run.context(), name, until)
    if not stages:
        say(f"The stage {until} is done already.")
    elif not yes:
        _preview(name, {stage: _STAGES[stage] for stage in stages})
    else:
        with explaining_refusal(run), run.store() as store:
            store.cluster(name).rotate_ca(
                until,
                on_new_keys=lambda: _update_kubeconfig(run, name),
                allow_data_loss=allow_data_loss or (),
            )
        say(f"Finished the stage {until}: {_STAGES[until]}")
        if until == "distrust":
            command = run.command("rotate", "keys", name)
            say(f"Service account tokens are still valid. To replace their key too:\n  {command}")


def rotate_keys(
    ctx: typer.Context,
    cluster: options.Cluster = None,
    yes: options.Yes = False,
    until: _Until = "distrust",
    allow_data_loss: options.AllowDataLoss = None,
) -> None:
    """Replace the service account key, the encryption key and the store key, in three stages.

    A managed cluster has only the store key.
    """
    from kubewright.cli.data_loss import explaining_refusal
    from kubewright.lifecycle.self_managed import rotation
    from kubewright.registry import has_feature
    from kubewright.registry.features import Feature

    run = invocation(ctx)
    name, context = run.name(cluster, ask_kubectl=False), run.context()
    is_managed = has_feature(context.state.cluster(name).read().cloud, Feature.MANAGED)
    stages = [] if is_managed else rotation.remaining_stages(context, name, until, "keys")
    if not stages and not is_managed:
        say(f"The stage {until} is done already.")
    elif yes:
        with explaining_refusal(run), run.store() as store:
            store.cluster(name).rotate_keys(until, allow_data_loss=allow_data_loss or ())
        done = f"Finished the stage {until}: {_KEY_STAGES[until]}"
        say("Replaced the store key." if is_managed else done)
    elif is_managed:
        say(
            f"The cloud holds the keys of {name}, but for its store key. Add --yes to replace that."
        )
    else:
        _preview(name, {stage: _KEY_STAGES[stage] for stage in stages})


def _preview(name: str, stages: dict[str, str]) -> None:
    say(f"Each of these stages replaces every machine of the cluster {name}:\n")
    say("\n".join(f"  {stage}: {text}" for stage, text in stages.items()))
    say("\nAdd --yes to run them.")


def _update_kubeconfig(run: Invocation, name: str) -> None:
    """Rewrite the cluster's kubeconfig entry, if it has one, with the same address and kind of
    login.
    """
    from kubewright.lifecycle.use_cases import access
    from kubewright.pki.kubeconfig_file import kubeconfig_paths

    paths = kubeconfig_paths(None)
    with warning_of_kubeconfig():
        if server := access.server_in_use(paths, access.identify(run.context(), name)):
            login = access.login_in_use(paths, name)
            merge_entry(
                paths, access.entry(run.context(), name, login, server=server), make_current=False
            )


app = Verb("rotate", "Replace a cluster's keys.")
app.add("ca", rotate_ca)
app.add("keys", rotate_keys)
