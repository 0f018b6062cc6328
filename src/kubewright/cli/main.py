"""The tree of commands, and the one place where an error becomes an exit code."""

import sys
from collections.abc import Sequence

import typer
from typer.core import TyperGroup

from kubewright.cli import INTERRUPTED
from kubewright.cli.commands import (
    about,
    access,
    apply,
    backup,
    create,
    delete,
    edit,
    get,
    history,
    host,
    import_cluster,
    logins,
    machines,
    power,
    provider,
    repository,
    rolling_update,
    rotate,
    toolbox,
    upgrade,
    validate,
)
from kubewright.cli.parsing.invocation import Invocation, Name, StateUrl, Verbosity
from kubewright.cli.parsing.verbs import PROGRAM, Verb, share_options
from kubewright.cli.ui.output import complain, explain, note
from kubewright.errors import KubewrightError


def _root(name: Name = None, state: StateUrl = None, verbosity: Verbosity = None) -> None:
    """Declare the flags that every command takes."""


def command_tree() -> TyperGroup:
    app = Verb(PROGRAM, "Kubernetes clusters as code. Only --yes changes a cloud.")
    app.callback()(_root)
    app.add("apply", apply.apply_files)
    app.add("replace", edit.replace_files)
    app.add("render", repository.render)
    app.add("diff", repository.diff)
    app.add("history", history.history)
    app.add("rollback", history.rollback)
    app.add("convert", repository.convert)
    app.add("init", repository.init)
    app.add("credential", access.credential)
    app.add("logs", machines.logs)
    app.add("shell", machines.shell)
    app.add("kubectl", machines.kubectl, passes_on=True)
    app.add("fetch", host.fetch)
    app.add("doctor", host.doctor)
    app.add("schema", about.schema)
    app.add("completion", about.completion)
    app.add("version", about.version)
    for verb in (create, get, edit, apply, validate, access, machines, delete, provider, backup):
        app.add_typer(verb.app)
    for group in (
        apply.reconcile,
        rolling_update.app,
        upgrade.app,
        rotate.app,
        logins.app,
        power.stop,
        power.start,
        toolbox.app,
        import_cluster.app,
    ):
        app.add_typer(group)
    root = typer.main.get_group(app)
    share_options(root)
    return root


def main(args: Sequence[str] | None = None) -> int:
    try:
        code = _run(list(sys.argv[1:] if args is None else args))
    except (KubewrightError, OSError) as error:
        explain(error)
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        # The prefix is pydantic's, with which Typer checks a flag's choices.
        complain(error.format_message().replace("Value error, ", ""))
        note(f"See: {context.command_path if context else PROGRAM} --help")
    else:
        if code == INTERRUPTED:
            note("\nInterrupted. Running the same command again finishes the job.")
        return code
    return 1


def _run(args: list[str]) -> int:
    about.prepare_completion()
    run = Invocation(arguments=list(args))
    return command_tree().main(args, PROGRAM, standalone_mode=False, obj=run) or 0
