"""The roles of instance groups."""

from enum import StrEnum
from typing import Annotated

from pydantic import BeforeValidator

from kubewright.errors import Invalid
from kubewright.spec.model.values import choose, describe


class Role(StrEnum):
    CONTROL_PLANE = "ControlPlane"
    API_SERVER = "APIServer"
    NODE = "Node"
    BASTION = "Bastion"

    @property
    def serves_api(self) -> bool:
        return self in (Role.CONTROL_PLANE, Role.API_SERVER)


ROLE_SPELLINGS = {
    "controlplane": Role.CONTROL_PLANE,
    "control-plane": Role.CONTROL_PLANE,
    "master": Role.CONTROL_PLANE,
    "apiserver": Role.API_SERVER,
    "node": Role.NODE,
    "bastion": Role.BASTION,
}


def to_role(value: object) -> Role:
    word = value.lower() if isinstance(value, str) else ""
    if word in ROLE_SPELLINGS:
        return ROLE_SPELLINGS[word]
    raise Invalid(f"{describe(value)} is not a role", choose(value, Role))


AnyRole = Annotated[Role, BeforeValidator(to_role)]
