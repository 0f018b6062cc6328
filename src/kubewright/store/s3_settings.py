"""Find an s3:// store's endpoint and credentials: from kOps' variables first, then AWS' own."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from importlib.util import find_spec
from typing import TYPE_CHECKING

from kubewright.errors import KubewrightError

if TYPE_CHECKING:
    from obstore.store import S3Config, S3Credential, S3CredentialProvider

_ENDPOINT = re.compile(r"https?://([-\w.]+|\[[0-9a-fA-F:]+\])(:\d{1,5})?(/[-\w./]*)?", re.ASCII)


def s3_settings() -> tuple[S3Config, S3CredentialProvider | None]:
    """Return obstore's settings.

    Without a provider, obstore reads the AWS_ variables and the machine's role.
    """
    config: S3Config = {}
    provider: S3CredentialProvider | None = _kops_keys()
    profile_region = None
    if provider is None and find_spec("botocore"):
        provider, profile_region = _sdk_chain()
    if region := os.environ.get("S3_REGION") or os.environ.get("AWS_REGION") or profile_region:
        config["region"] = region
    if endpoint := s3_endpoint():
        config["aws_endpoint_url_s3"] = endpoint
    return config, provider


def s3_endpoint() -> str:
    for name in ("S3_ENDPOINT", "AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"):
        if value := os.environ.get(name, "").strip():
            endpoint = value if "://" in value else f"https://{value}"
            # obstore panics on an address that it cannot parse.
            if not _ENDPOINT.fullmatch(endpoint):
                raise KubewrightError(
                    f"{name} is not a server's address.",
                    fix="Use https://HOST or https://HOST:PORT.",
                )
            return endpoint.rstrip("/")
    return ""


def bucket_region(url: str) -> str:
    """Return the bucket's region, which S3 names even when it refuses a request, or an empty
    string.
    """
    import urllib3

    bucket = url.removeprefix("s3://").partition("/")[0]
    address = f"{s3_endpoint() or 'https://s3.amazonaws.com'}/{bucket}"
    with suppress(urllib3.exceptions.HTTPError):
        answer = urllib3.request("HEAD", address, redirect=False, retries=False, timeout=10)
        return answer.headers.get("x-amz-bucket-region", "")
    return ""


def _kops_keys() -> S3CredentialProvider | None:
    key, secret = os.environ.get("S3_ACCESS_KEY_ID"), os.environ.get("S3_SECRET_ACCESS_KEY")
    if not key and not secret:
        return None
    if not key or not secret:
        raise KubewrightError(
            "Only one of S3_ACCESS_KEY_ID and S3_SECRET_ACCESS_KEY is set.",
            fix="Set both, or neither to use your AWS credentials.",
        )
    # As a provider, so that an AWS_SESSION_TOKEN for another account is not sent along.
    keys: S3Credential = {
        "access_key_id": key.strip(),
        "secret_access_key": secret.strip(),
        "expires_at": None,
    }
    return lambda: keys


def _sdk_chain() -> tuple[S3CredentialProvider, str | None]:
    from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError

    from kubewright.store.aws_login import new_session

    def provider() -> S3Credential:
        if (login := session.get_credentials()) is None:
            raise NoCredentialsError
        keys = login.get_frozen_credentials()
        return {
            "access_key_id": keys.access_key,
            "secret_access_key": keys.secret_key,
            "token": keys.token,
            # The SDK promises only ten more minutes for what it hands out.
            "expires_at": datetime.now(UTC) + timedelta(minutes=10),
        }

    try:
        session = new_session()
        provider()  # An expired login fails here, with the SDK's own explanation.
    except (BotoCoreError, ClientError) as error:
        reason = "none were found" if isinstance(error, NoCredentialsError) else str(error)
        raise KubewrightError(
            f"The state store needs AWS credentials: {reason}",
            fix="Log in, set AWS_PROFILE, or set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.",
        ) from None
    return provider, session.get_config_variable("region")
