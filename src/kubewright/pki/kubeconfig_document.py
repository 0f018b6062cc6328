"""One kubeconfig file in memory, edited so that the rest of it stays as its owner wrote it."""

from __future__ import annotations

import io
import json
import os
import stat
from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import suppress
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any, Literal

from kubewright.errors import KubewrightError
from kubewright.files import write_atomically
from kubewright.pki.kubeconfig import quoted_for_kubectl, yaml_codec

Kind = Literal["cluster", "context", "user"]
_KINDS: tuple[Kind, ...] = ("cluster", "context", "user")


def target(path: Path) -> Path:
    """The file behind any links. Unlike Path.resolve, a loop is left for the read to report."""
    return Path(os.path.realpath(path))


def unwritable(path: Path, reason: str | None) -> KubewrightError:
    return KubewrightError(
        f"Cannot write the kubeconfig {path}: {reason}.",
        fix="Name another file with --kubeconfig or KUBECONFIG.",
    )


class Document:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.changed = False
        self._text = self._read()
        self._root = self._parse()

    @property
    def mode(self) -> int:
        return stat.S_IMODE(self.path.stat().st_mode) if self.path.exists() else 0o600

    @property
    def current_context(self) -> str:
        return str(self._root.get("current-context") or "")

    def use_context(self, name: str) -> None:
        if name != self.current_context:
            self._root["current-context"] = quoted_for_kubectl(name)
            self.changed = True

    def bodies(self, kind: Kind) -> dict[str, Mapping[str, Any]]:
        return {str(item.get("name")): item.get(kind) or {} for item in self._items(kind)}

    def put(
        self, kind: Kind, name: str, values: Mapping[str, Any], drop: Collection[str] = ()
    ) -> None:
        """Set `values` in an entry and take the keys in `drop` out of it. Other keys stay."""
        item = self._item(kind, name)
        if item is None:
            if not self._items(kind):
                self._root[f"{kind}s"] = []
            self._root[f"{kind}s"].append(quoted_for_kubectl({"name": name, kind: values}))
            self.changed = True
            return
        body: Any = item.get(kind) or {}
        desired = {key: value for key, value in body.items() if key not in drop} | dict(values)
        if desired == dict(body):
            return
        self.changed = True
        if not body or body.anchor.value or body.merge:
            # Other entries may share this body through a YAML anchor.
            item[kind] = quoted_for_kubectl(desired)
            return
        for key in set(body) - set(desired):
            del body[key]
        for key, value in values.items():
            if body.get(key) != value:
                body[key] = quoted_for_kubectl(value)

    def delete(self, kind: Kind, name: str) -> None:
        item = self._item(kind, name)
        if item is not None:
            self._items(kind).remove(item)
            self.changed = True
            if not self._items(kind):
                # After a comment, ruamel would write the `[]` unindented, which is not YAML.
                self._root.ca.items.pop(f"{kind}s", None)
                self._root[f"{kind}s"] = []

    def save(self) -> None:
        file = target(self.path)
        try:
            before = file.stat() if file.exists() else None
            write_atomically(file, self._render().encode(), self.mode)
        except OSError as error:
            raise unwritable(self.path, error.strerror) from error
        if before:
            # Under sudo, the new file would lock its owner out. Only root can give it back.
            with suppress(OSError):
                os.chown(file, before.st_uid, before.st_gid)

    def _items(self, kind: Kind) -> list[Any]:
        return self._root.get(f"{kind}s") or []

    def _item(self, kind: Kind, name: str) -> Any:
        return next((item for item in self._items(kind) if str(item.get("name")) == name), None)

    def _read(self) -> str:
        try:
            return self.path.read_text(encoding="utf-8-sig")
        except FileNotFoundError:
            return ""
        except OSError as error:
            raise self._unusable(error.strerror) from error
        except UnicodeDecodeError:
            raise self._unusable("it is not UTF-8 text") from None

    def _parse(self) -> Any:
        from ruamel.yaml.error import YAMLError

        try:
            root = yaml_codec().load(self._text)
        except (YAMLError, ValueError) as error:
            # The parser's own message quotes the file, which may hold keys and tokens.
            mark = getattr(error, "problem_mark", None)
            place = f" at line {mark.line + 1}" if mark else ""
            raise self._unusable(f"it is not valid YAML{place}") from None
        if root is None:
            return {"apiVersion": "v1", "kind": "Config"}
        if not isinstance(root, dict) or root.get("kind", "Config") != "Config":
            raise self._unusable("it holds something other than a kubeconfig")
        for kind in _KINDS:
            items = root.get(f"{kind}s") or []
            if not isinstance(items, list) or not all(
                isinstance(item, dict) and isinstance(item.get(kind) or {}, dict) for item in items
            ):
                raise self._unusable(f"`{kind}s` is not a list of named entries")
        return root

    def _render(self) -> str:
        if self._text.lstrip().startswith("{"):
            return json.dumps(self._root, indent=2, default=str) + "\n"
        text = io.StringIO()
        yaml_codec().dump(self._root, text)
        return _with_lost_comments(self._text, text.getvalue())

    def _unusable(self, reason: str | None) -> KubewrightError:
        return KubewrightError(
            f"Cannot use the kubeconfig {self.path}: {reason}. It was left as it is.",
            fix="Mend it, or name another file with --kubeconfig or KUBECONFIG.",
        )


def _with_lost_comments(before: str, after: str) -> str:
    """Put back each comment line that went missing.

    ruamel ties a comment to the value before it, so removing our entry would take the next
    entry's heading along.
    """
    # Compared from the end, so that a comment stays with the lines below it.
    old, new = before.splitlines()[::-1], after.splitlines()[::-1]
    # Counted, because a ruler like `# ---` stands in many places.
    lost = Counter(line.strip() for line in old if line.lstrip().startswith("#"))
    lost -= Counter(line.strip() for line in new)
    lines: list[str] = []
    for change, old_from, old_to, new_from, new_to in SequenceMatcher(None, old, new).get_opcodes():
        for line in old[old_from:old_to]:
            if change != "equal" and lost[line.strip()]:
                lost[line.strip()] -= 1
                lines.append(line)
        lines += new[new_from:new_to]
    return "\n".join(reversed(lines)) + "\n"
