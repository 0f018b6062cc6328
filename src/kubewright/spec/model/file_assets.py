"""Files that the user puts on nodes."""

import base64
from typing import Annotated

from kubewright.spec.model.roles import AnyRole, Role
from kubewright.spec.model.section import Section, option, required
from kubewright.spec.model.values import Boolean, NodePath, Text, matching

Mode = Annotated[Text, matching("0?[0-7]{3}", "a file mode", 'Write it in octal, like "0644".')]


class FileAsset(Section):
    name: Text = option("A name for the file, for readers of the manifest.", "")
    path: NodePath = required("The file's absolute path on the node.")
    content: Text = required("What the file holds.")
    is_base64: Boolean = option("Whether the content is base64, to be decoded first.", False)
    mode: Mode = option("The file's permissions, in octal.", "0440")
    roles: list[AnyRole] = option("The roles whose nodes get the file; all, if empty.", [])

    secret = ("content",)

    @property
    def data(self) -> bytes:
        if self.is_base64:
            return base64.b64decode("".join(self.content.split()), validate=True)
        return self.content.encode()

    def applies_to(self, role: Role) -> bool:
        return not self.roles or role in self.roles

    def __repr_args__(self) -> list[tuple[str, object]]:
        # The content may be a secret, and reprs end up in logs.
        return [("name", self.name), ("path", self.path)]
