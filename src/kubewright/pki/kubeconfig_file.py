"""Add a cluster to the user's kubeconfig files, and remove it, by kubectl's rules."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from kubewright.clock import Clock, wait_until
from kubewright.errors import Conflict, DeadlineExceeded, NotFound
from kubewright.pki.kubeconfig import Entry
from kubewright.pki.kubeconfig_document import Document, Kind, target, unwritable

LOCK_WAIT = 5.0

# kubectl refuses these next to the CA and the credentials that we write.
_OTHER_TRUST = ("certificate-authority", "insecure-skip-tls-verify")
_CREDENTIALS = (
    "auth-provider",
    "client-certificate",
    "client-certificate-data",
    "client-key",
    "client-key-data",
    "exec",
    "password",
    "token",
    "tokenFile",
    "username",
)


def kubeconfig_paths(explicit: str | None) -> list[Path]:
    listed = [explicit] if explicit else os.environ.get("KUBECONFIG", "").split(os.pathsep)
    # Unlike Path.expanduser, this leaves an unknown ~user alone instead of raising.
    paths = [Path(os.path.expanduser(name)) for name in listed if name]  # noqa: PTH111
    return list(dict.fromkeys(paths)) or [Path.home() / ".kube" / "config"]


def current_context(paths: Sequence[Path]) -> str | None:
    return next(filter(None, (Document(path).current_context for path in paths)), None)


def exposing_key(paths: Sequence[Path], user: str) -> Path | None:
    """Return the file that holds the user's private key, if others may read it."""
    home = _defining([Document(path) for path in paths], "user", user)
    if home and "client-key-data" in home.bodies("user")[user] and home.mode & 0o044:
        return home.path
    return None


def merge(
    paths: Sequence[Path], entry: Entry, *, make_current: bool = True, clock: Clock | None = None
) -> Path:
    """Add or refresh the entry. Returns the file that holds its context.

    As with kubectl, a part that exists changes where it is, and a new one goes to the first
    file that exists, or else to the last.
    """
    default_path = next((path for path in paths if path.exists()), paths[-1])
    if default_path.exists() and not default_path.is_file():
        # Saving would put a file in the place of /dev/null, a common way to say "no kubeconfig".
        raise unwritable(default_path, "it is not a regular file")
    with _editing(paths, clock or Clock(), creating=default_path) as documents:
        default = next(each for each in documents if target(each.path) == target(default_path))

        def home(kind: Kind) -> Document:
            return _defining(documents, kind, entry.name) or default

        _check_names_are_ours(documents, entry)
        earlier_user = _visible(documents, "context").get(entry.name, {}).get("user")
        if isinstance(entry.user, str):
            _check_user_exists(documents, entry.user)
        else:
            home("user").put("user", entry.name, entry.user, drop=_CREDENTIALS)
        home("cluster").put("cluster", entry.name, entry.cluster, drop=_OTHER_TRUST)
        home("context").put("context", entry.name, entry.context)
        if earlier_user == entry.name and not _is_used(documents, entry.name):
            home("user").delete("user", entry.name)
        if make_current:
            default.use_context(entry.name)
        return home("context").path


def remove(
    paths: Sequence[Path], name: str, server: str, *, clock: Clock | None = None
) -> list[Path]:
    """Take out the cluster `name` if it points at `server`. Returns the files that changed."""
    with _editing(paths, clock or Clock()) as documents:
        clusters = _visible(documents, "cluster")
        ours = [
            document
            for document in documents
            if (clusters | document.bodies("cluster")).get(name, {}).get("server") == server
        ]
        had_context = had_user = False
        for document in ours:
            document.delete("cluster", name)
            context = document.bodies("context").get(name, {})
            if context.get("cluster") == name:
                had_context = True
                had_user |= context.get("user") == name
                document.delete("context", name)
        for document in ours:
            # A file with another cluster of this name may have a user of its own, too.
            others = [each for each in documents if each in ours or name not in each.bodies("user")]
            if had_user and not _is_used(others, name):
                document.delete("user", name)
        if had_context and name not in _visible(documents, "context"):
            for document in documents:
                if document.current_context == name:
                    document.use_context("")
        return [document.path for document in documents if document.changed]


def _visible(documents: Sequence[Document], kind: Kind) -> dict[str, Mapping[str, Any]]:
    """Return the entries that kubectl sees: the first file to define a name wins."""
    return {name: body for each in reversed(documents) for name, body in each.bodies(kind).items()}


def _defining(documents: Sequence[Document], kind: Kind, name: str) -> Document | None:
    return next((document for document in documents if name in document.bodies(kind)), None)


def _is_used(documents: Sequence[Document], user: str) -> bool:
    return any(
        context.get("user") == user
        for document in documents
        for context in document.bodies("context").values()
    )


def _check_user_exists(documents: Sequence[Document], user: str) -> None:
    users = _visible(documents, "user")
    if user not in users:
        files = ", ".join(str(document.path) for document in documents)
        raise NotFound(
            f"There is no user {user!r} in {files}.",
            fix=f"Users there: {', '.join(sorted(users))}."
            if users
            else "Add one with `kubectl config set-credentials`.",
        )


def _check_names_are_ours(documents: Sequence[Document], entry: Entry) -> None:
    name = entry.name
    contexts = _visible(documents, "context")

    def refuse(kind: Kind, reason: str) -> Conflict:
        path = next(each.path for each in documents if name in each.bodies(kind))
        return Conflict(
            f"{path} already has a {kind} named {name!r}, which {reason}.",
            fix="Write to another file with --kubeconfig, or, if that entry is no longer needed:\n"
            f"  kubectl config delete-{kind} {name}",
        )

    cluster = _visible(documents, "cluster").get(name)
    # A new address keeps the CA, and a new CA keeps the address.
    if cluster and all(cluster.get(key) != value for key, value in entry.cluster.items()):
        raise refuse("cluster", f"is another one, at {cluster.get('server')}")
    target = contexts.get(name, {}).get("cluster")
    if target and target != name:
        raise refuse("context", f"is for the cluster {target!r}")
    user = _visible(documents, "user").get(name)
    if user and not isinstance(entry.user, str) and user != entry.user:
        uses = {each.get("cluster") for each in contexts.values() if each.get("user") == name}
        if name not in uses:
            raise refuse("user", "holds other credentials")


@contextmanager
def _editing(
    paths: Sequence[Path], clock: Clock, creating: Path | None = None
) -> Iterator[list[Document]]:
    distinct = {target(path): path for path in reversed(paths)}.values()
    with ExitStack() as locks:
        for path in sorted(distinct):
            # A file in a directory that we cannot write to can still be read for its entries.
            if path == creating or (path.is_file() and os.access(path.parent, os.W_OK)):
                locks.enter_context(_locked(path, clock))
        documents = [Document(path) for path in sorted(distinct, key=paths.index)]
        yield documents
        for document in documents:
            if document.changed:
                document.save()


@contextmanager
def _locked(path: Path, clock: Clock) -> Iterator[None]:
    """Hold kubectl's lock, which is a file that exists only while somebody is writing."""
    lock = path.with_name(f"{path.name}.lock")

    def pending_reason() -> str | None:
        try:
            lock.touch(mode=0o600, exist_ok=False)
        except FileExistsError:
            return "locked"
        return None

    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        wait_until(pending_reason, goal=str(lock), timeout=LOCK_WAIT, clock=clock, interval=0.02)
    except DeadlineExceeded:
        raise Conflict(
            f"Another process is writing the kubeconfig {path}.",
            fix=f"If none is running, remove {lock} and try again.",
        ) from None
    except OSError as error:
        raise unwritable(path, error.strerror) from error
    try:
        yield
    finally:
        lock.unlink(missing_ok=True)


def visible(paths: Sequence[Path], kind: Kind, name: str) -> Mapping[str, Any]:
    """Return a named kubeconfig entry. As with kubectl, the first file to define a name wins."""
    files = (Document(path).bodies(kind) for path in paths)
    return next((bodies[name] for bodies in files if name in bodies), {})


def token_login(paths: Sequence[Path], name: str) -> tuple[str, str]:
    """Return the server and the token of a context. Either is empty if it has none."""
    context = visible(paths, "context", name)
    server = visible(paths, "cluster", str(context.get("cluster"))).get("server")
    token = visible(paths, "user", str(context.get("user"))).get("token")
    return str(server or ""), str((server and token) or "")
