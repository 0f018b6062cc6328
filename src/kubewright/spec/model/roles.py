"""The roles of instance groups."""

from enum import StrEnum
from typing import Annotated

from pydantic import BeforeValidator

from kubewright.errors import Invalid
from kubewright.spec.model.section import CONVERT
from kubewright.spec.model.values import choose, describe


class Role(StrEnum):
    CONTROL_PLANE = "ControlPlane"
    NODE = "Node"
    BASTION = "Bastion"


ROLE_SPELLINGS = {
    "controlplane": Role.CONTROL_PLANE,
    "control-plane": Role.CONTROL_PLANE,
    "master": Role.CONTROL_PLANE,
    "node": Role.NODE,
    "bastion": Role.BASTION,
}


def to_role(value: object) -> Role:
    word = value.lower() if isinstance(value, str) else ""
    if word in ROLE_SPELLINGS:
        return ROLE_SPELLINGS[word]
    if word == "apiserver":
        message = f"{describe(value)} is not supported yet: an API server runs only beside etcd"
        raise Invalid(message, f"Give the control plane larger machines. {CONVERT}")
    raise Invalid(f"{describe(value)} is not a role", choose(value, Role))


AnyRole = Annotated[Role, BeforeValidator(to_role)]
