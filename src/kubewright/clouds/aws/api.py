"""Call AWS APIs, retrying throttling and transient errors. The agent uses this module too."""

from __future__ import annotations

import os
import random
import threading
import uuid
from collections.abc import Callable, Collection
from functools import cache
from typing import Any

from botocore import exceptions
from botocore.config import Config

from kubewright.clock import Clock
from kubewright.errors import KubewrightError, TemporaryError
from kubewright.store.aws_login import new_session

Raw = dict[str, Any]
"""Something as AWS describes it."""

THROTTLED = (
    "PriorRequestNotComplete",
    "RequestLimitExceeded",
    "RequestThrottled",
    "SlowDown",
    "Throttling",
    "ThrottlingException",
    "TooManyRequestsException",
)
# Another change to the same resource is under way.
_CONTENDED = ("ConcurrentModification", "ConcurrentModificationException", "ResourceContention")
_DENIED = ("AccessDenied", "AccessDeniedException", "UnauthorizedOperation", "403")
_NOT_LOGGED_IN = ("AuthFailure", "ExpiredToken", "InvalidClientTokenId", "RequestExpired")
# Without an idempotency token, a retry after a lost answer would make a second resource. Every
# other create that we call has a token, or a name or CIDR that AWS takes only once.
_UNREPEATABLE = (
    "allocate_address",
    "create_egress_only_internet_gateway",
    "create_internet_gateway",
    "create_route_table",
    "create_vpc",
)
_RUN_AGAIN = "Run the command again. It goes on from here."
LOG_IN = "Log in, set AWS_PROFILE, or set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
_RETRY_SECONDS = 300
_TRIES_ON_FAULT = 5
_LONGEST_PAUSE = 20

_making = threading.Lock()


@cache
def _session(settings: frozenset[tuple[str, str]], open_session: Callable[[], Any]) -> Any:
    """Return one session for as long as the environment stays.

    That way a login is asked for once.
    """
    return open_session()


@cache
def _client(session: Any, service: str, region: str) -> Any:
    # A client made without credentials never looks for them again. An exception is not cached.
    if session.get_credentials() is None:
        raise exceptions.NoCredentialsError
    config = Config(retries={"total_max_attempts": 1}, connect_timeout=10, max_pool_connections=32)
    return session.create_client(service, region, config=config)


class AwsError(KubewrightError):
    def __init__(self, message: str, code: str, fix: str = "") -> None:
        super().__init__(message, fix=fix)
        self.code = code

    def is_one_of(self, errors: Collection[str]) -> bool:
        """Return whether this is one of these errors, named as for `Aws.call`.

        A message quotes users' names, so it is searched only for phrases, and never in a denial.
        """
        text = "" if self.code in _DENIED else self.message
        return any(each in (text if " " in each else self.code) for each in errors)


class Aws:
    def __init__(
        self, region: str, clock: Clock, open_session: Callable[[], Any] = new_session
    ) -> None:
        self._open_session = open_session
        self.region = region
        self.clock = clock
        self._settings = frozenset(pair for pair in os.environ.items() if "AWS_" in pair[0])

    def at(self, region: str) -> Aws:
        return Aws(region, self.clock, self._open_session)

    @property
    def session(self) -> Any:
        return _session(self._settings, self._open_session)

    def client(self, service: str) -> Any:
        with _making:
            return _client(self.session, service, self.region)

    def call(
        self,
        service: str,
        operation: str,
        /,
        *,
        retry_on: Collection[str] = (),
        ignore: Collection[str] = (),
        retry_for: float = _RETRY_SECONDS,
        **parameters: Any,
    ) -> Raw:
        """Call an operation.

        `retry_on` errors are retried, and `ignore` ones give an empty answer.

        Each is named by a part of its code or, where the code is too general, by a phrase of its
        message, which has a space. A parameter that is None is left out.
        """
        given = {name: value for name, value in parameters.items() if value is not None}
        what = f"{service}:{operation.title().replace('_', '')}"
        deadline, faults, pause = self.clock.monotonic() + retry_for, 0, 0.25
        tokens: dict[str, str] = {}
        while True:
            try:
                client = self.client(service)
                tokens = tokens or _idempotency_tokens(client, operation)
                return dict(getattr(client, operation)(**tokens | given))
            except exceptions.ClientError as error:
                failure = _refusal(what, error.response, repeated=faults > 0)
                if failure.is_one_of(ignore):
                    return {}
                waits = failure.code in (*THROTTLED, *_CONTENDED) or failure.is_one_of(retry_on)
                if not waits and error.response["ResponseMetadata"]["HTTPStatusCode"] < 500:
                    raise failure from None
                if waits and self.clock.monotonic() >= deadline:
                    raise failure from None
                fault = "" if waits else failure.message
            except (exceptions.ConnectionError, exceptions.HTTPClientError) as error:
                fault = f"AWS does not answer {what}: {error}"
            except exceptions.BotoCoreError as error:
                raise KubewrightError(f"Cannot call {what}: {error}", fix=LOG_IN) from None
            faults += bool(fault)
            if fault and (faults == _TRIES_ON_FAULT or (operation in _UNREPEATABLE and not tokens)):
                raise TemporaryError(fault, fix=_RUN_AGAIN)
            pause = min(pause * 2, _LONGEST_PAUSE)
            self.clock.sleep(random.uniform(pause / 2, pause))

    def pages(self, service: str, operation: str, key: str, /, **parameters: Any) -> list[Any]:
        """Return the list under `key`, from every page. Each page is retried by itself."""
        asked, answered = _MARKERS.get(service, ("NextToken", "NextToken"))
        found: list[Any] = []
        while True:
            page = self.call(service, operation, **parameters)
            found += page.get(key, ())
            if not page.get(answered):
                return found
            parameters[asked] = page[answered]


_MARKERS = {
    "eks": ("nextToken", "nextToken"),
    "elb": ("Marker", "NextMarker"),
    "elbv2": ("Marker", "NextMarker"),
    "iam": ("Marker", "Marker"),
    "route53": ("Marker", "NextMarker"),
    "s3": ("ContinuationToken", "NextContinuationToken"),
}


def _idempotency_tokens(client: Any, operation: str) -> dict[str, str]:
    """Return tokens for all tries of one call. botocore's own differ, so each would create a
    resource.
    """
    model = client.meta.service_model.operation_model(client.meta.method_to_api_mapping[operation])
    return {name: str(uuid.uuid4()) for name in model.idempotent_members}


def _refusal(what: str, response: Raw, *, repeated: bool) -> AwsError:
    code, text = (response.get("Error", {}).get(key) or "" for key in ("Code", "Message"))
    fix = f"An earlier try may have taken effect. {_RUN_AGAIN}" if repeated else ""
    if code in _NOT_LOGGED_IN:
        fix = LOG_IN
    elif code in _DENIED:
        fix = "The credentials lack a permission. docs/aws.md lists those that are needed."
    return AwsError(f"AWS refuses {what}: {code}: {text}", code, fix)


def tags_of(raw: Raw) -> dict[str, str]:
    return {tag["Key"]: tag.get("Value", "") for tag in raw.get("Tags") or ()}


def ipv6_cidrs(raw: Raw) -> list[str]:
    """Return the IPv6 CIDRs that a VPC or a subnet has now."""
    listed = raw.get("Ipv6CidrBlockAssociationSet", ())
    return [e["Ipv6CidrBlock"] for e in listed if e["Ipv6CidrBlockState"]["State"] == "associated"]


def tag_list(tags: dict[str, str]) -> list[Raw]:
    return [{"Key": key, "Value": value} for key, value in sorted(tags.items())]


def where(**filters: str | Collection[str]) -> list[Raw]:
    """Return EC2's filters. An underscore in a name stands for a dash, except in a tag's."""
    return [
        {
            "Name": name if name.startswith("tag:") else name.replace("_", "-"),
            "Values": [values] if isinstance(values, str) else list(values),
        }
        for name, values in filters.items()
    ]
