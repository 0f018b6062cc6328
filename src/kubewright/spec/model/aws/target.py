"""Settings of the generated Terraform code."""

from typing import Annotated

from pydantic import AfterValidator

from kubewright.errors import Invalid
from kubewright.spec.model.section import Section, nested, option
from kubewright.spec.model.values import Text, matching


def _check_argument(name: str) -> str:
    if name in ("access_key", "secret_key", "token"):
        fix = "Set profile, or give the credentials to Terraform through its environment."
        raise Invalid("would write a credential into the generated code", fix)
    if name in ("alias", "allowed_account_ids", "region"):
        raise Invalid("is an argument that Kubewright sets", "Remove it.")
    return name


Argument = Annotated[
    Text,
    matching(r"[a-z][a-z0-9_]*", "an argument of the aws provider", "Write it like max_retries."),
    AfterValidator(_check_argument),
]


class TerraformTarget(Section):
    provider_extra_config: dict[Argument, Text] = option(
        "Further arguments of the aws provider.", {}
    )
    files_provider_extra_config: dict[Argument, Text] = option(
        "The arguments of a second aws provider, aws.files, which then writes the objects in S3.",
        {},
    )


class Target(Section):
    terraform: TerraformTarget = nested(TerraformTarget, "What providers.tf is first written with.")
