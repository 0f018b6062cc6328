"""Create the AWS session: with the credentials that the SDK finds, or a role that they assume."""

from __future__ import annotations

import os
from functools import partial
from typing import Any

import botocore.session
from botocore import credentials

ROLE = "KUBEWRIGHT_AWS_ROLE"


def new_session() -> Any:
    session = botocore.session.Session()
    if role := os.environ.get(ROLE):
        chain = credentials.CredentialResolver([_Assumed(role)])
        session.register_component("credential_provider", chain)
    return session


class _Assumed(credentials.CredentialProvider):  # type: ignore[misc]
    """An assumed role's credentials, renewed as they expire.

    A roll can take more than their hour.
    """

    METHOD = "assume-role"

    def __init__(self, role: str) -> None:
        self._role = role

    def load(self) -> Any:
        source = botocore.session.Session()
        if (own := source.get_credentials()) is None:
            return None
        region = os.environ.get("AWS_REGION") or source.get_config_variable("region")
        client = partial(source.create_client, region_name=region or "us-east-1")
        fetcher = credentials.AssumeRoleCredentialFetcher(client, own, self._role)
        return credentials.DeferredRefreshableCredentials(fetcher.fetch_credentials, self.METHOD)
