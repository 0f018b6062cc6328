"""The commands `access list` and `access revoke`, for the logins of `export kubeconfig --as`."""

from typing import Annotated

import typer

from kubewright.cli.parsing import options
from kubewright.cli.parsing.invocation import invocation
from kubewright.cli.parsing.verbs import Verb
from kubewright.cli.ui.output import note, say, say_documents, say_table


def list_logins(
    ctx: typer.Context, cluster: options.Cluster = None, output: options.Format = None
) -> None:
    """List the logins that `export kubeconfig --as` has made."""
    run = invocation(ctx)
    name = run.name(cluster)
    with run.store() as store:
        found = store.cluster(name).logins()
    rows = [
        {
            "name": each.name,
            "role": each.role,
            "namespaces": list(each.namespaces),
            "expires": each.expires,
            "grantedBy": each.granted_by,
        }
        for each in found
    ]
    if output in ("json", "yaml"):
        say_documents(rows, output)
    elif found:
        cells = (
            [x.name, x.role, ",".join(x.namespaces) or "(all)", x.expires, x.granted_by]
            for x in found
        )
        say_table(("NAME", "ROLE", "NAMESPACES", "EXPIRES", "GRANTED-BY"), cells)
    else:
        note(f"The cluster {name} has no logins.")


def revoke(
    ctx: typer.Context,
    login: Annotated[str, typer.Argument(metavar="NAME", help="As in `access list`.")],
    yes: options.Yes = False,
) -> None:
    """End every token of a login at once."""
    from kubewright.lifecycle.use_cases import logins

    run = invocation(ctx)
    name = run.name(ask_kubectl=False)
    if not yes:
        found = logins.find(run.context(), name, login)
        say(f"{login} has the role {found.role} in the cluster {name}. Add --yes to revoke it.")
        return
    with run.store() as store:
        store.cluster(name).revoke_login(login)
    say(f"Revoked the login of {login}.")


app = Verb("access", "List or revoke limited logins.")
app.add("list", list_logins)
app.add("revoke", revoke)
