"""Logging in to the API with IAM identities."""

from typing import Annotated

from kubewright.spec.model.add_on_values import Image
from kubewright.spec.model.aws.values import Arn
from kubewright.spec.model.components.kubelet import Quantity
from kubewright.spec.model.section import Section, option, refuse, required
from kubewright.spec.model.values import Text, Word, matching

_BACKEND = "(CRD|EKSConfigMap|MountedFile)"
BackendMode = Annotated[
    Text,
    matching(
        rf"{_BACKEND}(,{_BACKEND})*",
        "a backend mode",
        "Use CRD, EKSConfigMap or MountedFile, or several joined by commas.",
    ),
]


class IdentityMapping(Section):
    arn: Arn = required("The IAM role or user.")
    username: Text = required("Its user name in Kubernetes.")
    groups: list[Text] = option("Its groups in Kubernetes.", [])


class IamAuthenticator(Section):
    backend_mode: BackendMode = option(
        "Where it reads its mappings. MountedFile is your ConfigMap aws-iam-authenticator.",
        "MountedFile",
    )
    cluster_id: Word | None = option(
        "The id that tokens name; if unset, the ConfigMap's, or else the cluster's name.",
        key="clusterID",
    )
    identity_mappings: list[IdentityMapping] = option("Mappings for the backend CRD.", [])
    image: Image | None = option("The authenticator's image.")
    cpu_request: Quantity = option("The CPU reserved for each of its pods.", "10m")
    memory_request: Quantity = option("The memory reserved for each of its pods.", "20Mi")
    cpu_limit: Quantity | None = option("The most CPU that each of its pods may use.")
    memory_limit: Quantity | None = option("The most memory that each of its pods may use.")


class Authentication(Section):
    aws: IamAuthenticator | None = option("The AWS IAM Authenticator.")

    refused = refuse(
        "kopeio", "that authenticator is retired", use="aws, or kubeAPIServer's oidc fields"
    )
