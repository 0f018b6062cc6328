"""Single values in AWS' own forms."""

import ipaddress
import json
import re
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from kubewright.errors import Invalid
from kubewright.spec.model.values import Text, describe, matching, to_integer

_ZONE = re.compile(r"([a-z]{2,4}(?:-[a-z]+)+-[0-9]+)(?:[a-z]|-[-a-z0-9]+[a-z])")


def region_of(zone: str) -> str | None:
    """Return the region of a zone, or of a Local Zone like us-west-2-lax-1a."""
    return found[1] if (found := _ZONE.fullmatch(zone)) else None


def an_id(prefix: str, what: str) -> AfterValidator:
    return matching(rf"{prefix}-[0-9a-z]+", f"the id of {what}", f"It starts with {prefix}-.")


def _check_source(text: str) -> str:
    if re.fullmatch(r"pl-[0-9a-f]+", text):
        return text
    try:
        network = ipaddress.ip_network(text, strict=False)
    except ValueError:
        fix = "Write it like 192.0.2.0/24, or give the id of a prefix list."
        raise Invalid(f"{describe(text)} is not a CIDR", fix) from None
    if str(network) != text:
        raise Invalid(f"{text} has host bits set", f"Write {network}.")
    return text


def _check_ipv6_subnet(text: str) -> str:
    if re.fullmatch(r"/64#[0-9a-fA-F]{1,2}", text):
        return text
    fix = "Write /64#N, where N is from 0 to ff: that /64 of the VPC's /56. Or write a /64 itself."
    try:
        network = ipaddress.IPv6Network(text)
    except ValueError:
        raise Invalid(f"{describe(text)} is not a subnet's IPv6 CIDR", fix) from None
    if network.prefixlen != 64:
        raise Invalid(f"{text} is not a /64", fix)
    return text


def ipv6_subnet_number(text: str) -> int:
    """Return which of a /56's 256 subnets an ipv6CIDR is."""
    if text.startswith("/"):
        return int(text.partition("#")[2], 16)
    return int(ipaddress.IPv6Network(text).network_address) >> 64 & 0xFF


def _check_statements(text: str) -> str:
    fix = 'Write a JSON list, like [{"Effect": "Allow", "Action": ["s3:ListAllMyBuckets"], ...}].'
    try:
        statements = json.loads(text)
    except json.JSONDecodeError as error:
        raise Invalid(f"is not JSON: {error.msg}, in its line {error.lineno}", fix) from None
    if not isinstance(statements, list) or not all(
        isinstance(each, dict) and each.get("Effect") in ("Allow", "Deny") for each in statements
    ):
        raise Invalid("is not a list of statements that each have an Effect", fix)
    return text


def _check_sysctl(text: str) -> str:
    if not re.fullmatch(r"[-\w./*]+ *=.*", text, re.ASCII) or not text.isprintable():
        raise Invalid(f"{describe(text)} is not a setting", "Write it like fs.file-max=100000.")
    return text


Arn = Annotated[
    Text,
    matching(r"arn:[-a-z]+:[-a-z0-9]+:[-a-z0-9]*:\w*:\S+", "an ARN", "It starts with arn:aws:."),
]
SecurityGroupId = Annotated[Text, an_id("sg", "a security group")]
Source = Annotated[Text, AfterValidator(_check_source)]
Ipv6Subnet = Annotated[Text, AfterValidator(_check_ipv6_subnet)]
Statements = Annotated[Text, AfterValidator(_check_statements)]
Sysctl = Annotated[Text, AfterValidator(_check_sysctl)]
Package = Annotated[
    Text, matching(r"[a-z0-9][-+.:=~\w]*", "a package's name", "Write it like nfs-common.")
]
VolumeType = Literal["gp3", "gp2", "io1", "io2", "standard"]
Gibibytes = Annotated[int, Field(ge=1, le=65536), BeforeValidator(to_integer)]
Iops = Annotated[int, Field(ge=100, le=256000), BeforeValidator(to_integer)]
Throughput = Annotated[int, Field(ge=125, le=2000), BeforeValidator(to_integer)]
