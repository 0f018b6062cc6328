"""Who can unwrap a cluster's keys in the state store."""

import re
from typing import Annotated

from pydantic import AfterValidator

from kubewright.errors import Invalid
from kubewright.spec.model.section import Section, option
from kubewright.spec.model.values import Text, matching

KmsKey = Annotated[
    Text,
    matching(
        r"arn:[-a-z]+:kms:[-a-z0-9]+:\d{12}:key/[-\w]+",
        "the ARN of a KMS key",
        "Write it like arn:aws:kms:REGION:ACCOUNT:key/ID. IAM matches no alias.",
    ),
]


# The message never quotes the value, which may be a private identity that was pasted by mistake.
def _check_recipient(text: str) -> str:
    if not re.fullmatch("age1[a-z0-9]+", text):
        raise Invalid("is not an age recipient", "Give the public key, which starts with age1.")
    return text


class KeyringWrapping(Section):
    kms_key: KmsKey | None = option(
        "A key of AWS KMS that wraps the keys. On aws, the control plane's role may use it."
    )
    age_recipients: list[Annotated[Text, AfterValidator(_check_recipient)]] = option(
        "age's public keys, each of which can unwrap the keys too. On aws they need kmsKey.", []
    )
