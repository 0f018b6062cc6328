"""Call Azure Resource Manager, through the SDK's client for AKS."""

from __future__ import annotations

import ipaddress
import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote, urlsplit

from azure.core import MatchConditions
from azure.core.exceptions import AzureError, ClientAuthenticationError, HttpResponseError
from azure.core.pipeline import policies
from azure.core.rest import HttpRequest, HttpResponse
from azure.core.settings import settings
from azure.identity import DefaultAzureCredential
from azure.mgmt.containerservice import ContainerServiceClient, models
from azure.mgmt.core.policies import ARMChallengeAuthenticationPolicy
from azure.mgmt.core.tools import get_arm_endpoints

from kubewright.clouds.aks.convert import Raw, error_text
from kubewright.clouds.managed.model import Busy, Operation, done
from kubewright.errors import KubewrightError, NotFound, TemporaryError
from kubewright.pki.kubeconfig import Credential

ENDPOINT = "AZURE_RESOURCE_MANAGER_ENDPOINT"
_LOG_IN = (
    "Run `az login`, or set AZURE_TENANT_ID, AZURE_CLIENT_ID and either AZURE_CLIENT_SECRET or "
    "AZURE_FEDERATED_TOKEN_FILE. On Azure, a managed identity will do."
)
_API_SERVERS = "6dae42f8-4368-4678-94ff-3960e28e3630/.default"
"""The Entra application that stands for every cluster's API server."""
_LASTING = {
    "MissingSubscriptionRegistration": (
        "Run `az provider register --namespace NAMESPACE`, with the one that Azure names."
    ),
    "SubscriptionNotFound": "Check aks.subscriptionID, and the tenant that you are logged in to.",
    "ReadOnlyDisabledSubscription": "Enable the subscription again.",
    "ScopeLocked": "Remove the lock, with `az lock delete`.",
    "QuotaExceeded": "Ask for more quota, or for fewer machines.",
}
"""Fixes, for refusals whose status would pass for a clash or for something deleted."""

# It would print each failure to log in, which we report as well.
logging.getLogger("azure.identity").addHandler(logging.NullHandler())


class Forbidden(KubewrightError):
    """The caller's roles do not allow it."""


class Api:
    """The API calls about one cluster."""

    def __init__(self, subscription: str, group: str, name: str) -> None:
        self._root, self._at = f"/subscriptions/{quote(subscription, safe='')}", (group, name)
        try:
            usual = get_arm_endpoints(settings.current.azure_cloud)  # type: ignore[attr-defined]
            self._identity = DefaultAzureCredential()
        except ValueError as error:
            raise KubewrightError(f"Cannot log in to Azure: {error}", fix=_LOG_IN) from None
        self._endpoint = (os.environ.get(ENDPOINT) or usual["resource_manager"]).rstrip("/")
        secure = _is_secure(self._endpoint)
        self._options: dict[str, Any] = {"enforce_https": secure}
        # The usual ones also sleep between retries, and register providers even during a plan.
        pipeline: list[Any] = [
            policies.RequestIdPolicy(),
            policies.UserAgentPolicy(user_agent="kubewright"),
            policies.ContentDecodePolicy(),
            ARMChallengeAuthenticationPolicy(self._identity, *usual["credential_scopes"]),
            policies.CustomHookPolicy(),
        ]
        self._client = ContainerServiceClient(
            self._identity,
            subscription,
            self._endpoint,
            policies=pipeline,
            connection_timeout=20,
            read_timeout=120,
            # A proxy would see a token that is sent in the clear.
            use_env_settings=secure,
        )
        self._clusters, self._pools = self._client.managed_clusters, self._client.agent_pools

    def cluster(self) -> Raw | None:
        with suppress(NotFound), _explaining("read the cluster"):
            return self._clusters.get(*self._at, **self._options).as_dict()
        return None

    def pools(self) -> list[Raw]:
        with suppress(NotFound), _explaining("list the pools"):
            return [each.as_dict() for each in self._pools.list(*self._at, **self._options)]
        return []

    def has_machines(self, pool: str) -> bool:
        with suppress(NotFound), _explaining(f"list the machines of pool {pool}"):
            return bool(list(self._client.machines.list(*self._at, pool, **self._options)))
        return False

    def versions(self, region: str) -> list[Raw]:
        with _explaining("list the versions"):
            found = self._clusters.list_kubernetes_versions(region, **self._options).as_dict()
        return list(found.get("values") or ())

    def upgrades(self) -> list[Raw]:
        with _explaining("list the upgrades"):
            found = self._clusters.get_upgrade_profile(*self._at, **self._options).as_dict()
        return list(found["properties"]["controlPlaneProfile"].get("upgrades") or ())

    def kubeconfig(self, *, admin: bool) -> bytes:
        of_admin = self._clusters.list_cluster_admin_credentials
        ask: Any = of_admin if admin else self._clusters.list_cluster_user_credentials
        with _explaining("hand out the cluster's kubeconfig"):
            return bytes(ask(*self._at, **self._options).kubeconfigs[0].value)

    def entra_token(self) -> Credential:
        with _explaining("hand out a token"):
            found = self._identity.get_token(_API_SERVERS)
        return Credential(found.token, expires=datetime.fromtimestamp(found.expires_on, UTC))

    def has_group(self) -> bool:
        path = f"{self._root}/resourcegroups/{quote(self._at[0], safe='')}?api-version=2021-04-01"
        with suppress(NotFound):
            return bool(self._get(path, "read the resource group"))
        return False

    def listed(self, path: str, what: str) -> Iterator[Raw]:
        """List a collection below the subscription, for which the SDK's client has no method."""
        link = self._root + path
        while link:
            page = self._get(link, f"list {what}").json()
            yield from page["value"]
            link = page.get("nextLink")

    def resource(self, path: str) -> Raw | None:
        """Return a resource by its id and API version, or None if there is none."""
        with suppress(NotFound):
            return dict(self._get(path, f"read {_title(path)}").json())
        return None

    def write(self, method: str, path: str, body: Raw | None = None) -> Operation:
        """Write or delete a resource that takes effect at once, or that is polled by reading it."""
        request = HttpRequest(method, self._endpoint + path, json=body)
        with _explaining(f"{'delete' if method == 'DELETE' else 'write'} {_title(path)}"):
            response = self._client.send_request(request, **self._options)
            if response.status_code >= 300:
                raise HttpResponseError(response=response)
        return done

    def newest_image(self, pool: str) -> str | None:
        with _explaining(f"list the upgrades of pool {pool}"):
            found = self._pools.get_upgrade_profile(*self._at, pool, **self._options).as_dict()
        return str(found["properties"].get("latestNodeImageVersion") or "") or None

    def upgrade_image(self, pool: str) -> Operation:
        begin = self._pools.begin_upgrade_node_image_version
        return self._begin(f"upgrade the image of pool {pool}", begin, pool)[1]

    def put_cluster(self, body: Raw, read: Raw | None) -> tuple[Raw, Operation]:
        """Create or replace the cluster.

        `read` is what the body was made from, here and in `put_pool`, or None for a new one.
        """
        what, begin = f"{'update' if read else 'create'} the cluster", self._clusters
        guard = _unless_changed(read)
        return self._begin(what, begin.begin_create_or_update, models.ManagedCluster(body), **guard)

    def put_pool(self, name: str, body: Raw, read: Raw | None) -> Operation:
        what, begin = f"{'update' if read else 'create'} the pool {name}", self._pools
        pool, guard = models.AgentPool({"properties": body}), _unless_changed(read)
        return self._begin(what, begin.begin_create_or_update, name, pool, **guard)[1]

    def delete_cluster(self) -> Operation:
        with suppress(NotFound):
            return self._begin("delete the cluster", self._clusters.begin_delete)[1]
        return lambda: None

    def delete_pool(self, name: str) -> Operation:
        with suppress(NotFound):
            return self._begin(f"delete the pool {name}", self._pools.begin_delete, name)[1]
        return lambda: None

    def _begin(
        self, what: str, begin: Callable[..., Any], *arguments: Any, **guard: Any
    ) -> tuple[Raw, Operation]:
        answers: list[Any] = []
        how = {"polling": False, "raw_response_hook": answers.append, **guard, **self._options}
        with _explaining(what):
            made = begin(*self._at, *arguments, **how).result()
        link = answers[-1].http_response.headers.get("Azure-AsyncOperation")
        # With no operation to follow, the next look at the cluster shows how it went.
        return made.as_dict() if made else {}, lambda: self._poll(link, what) if link else None

    def _poll(self, link: str, what: str) -> str | None:
        try:
            found = self._get(link, "read the operation").json()
        except NotFound:
            return None
        if (state := found["status"]) in ("Failed", "Canceled"):
            raise KubewrightError(
                f"AKS could not {what}: {error_text(found.get('error')) or state}",
                fix="Correct the cause, and run the command again.",
            )
        return None if state == "Succeeded" else f"it is {state}"

    def _get(self, link: str, what: str) -> HttpResponse:
        """Get a link from our own endpoint, whichever host it names.

        That way the token goes nowhere else.
        """
        path = urlsplit(link.removeprefix(self._endpoint))
        request = HttpRequest("GET", f"{self._endpoint}{path.path}?{path.query}")
        with _explaining(what):
            response = self._client.send_request(request, **self._options)
            if response.status_code != 200:
                raise HttpResponseError(response=response)
        return response


def _title(path: str) -> str:
    return " ".join(urlsplit(path).path.split("/")[-2:])


def _is_secure(endpoint: str) -> bool:
    with suppress(ValueError):
        parts = urlsplit(endpoint)
        if parts.scheme == "https" and parts.hostname:
            return True
        host = parts.hostname or ""
        if parts.scheme == "http" and (
            host == "localhost" or ipaddress.ip_address(host).is_loopback
        ):
            return False
    raise KubewrightError(
        f"{ENDPOINT} is not an https URL, and a token would be sent there.",
        fix="Start it with https://. Plain http is for loopback addresses alone.",
    )


def _unless_changed(read: Raw | None) -> dict[str, Any]:
    """Return the precondition of a PUT, which would otherwise both create and replace."""
    if read is None:
        return {"match_condition": MatchConditions.IfMissing}
    return {"etag": read.get("eTag"), "match_condition": MatchConditions.IfNotModified}


@contextmanager
def _explaining(what: str) -> Iterator[None]:
    try:
        yield
    except AzureError as error:
        raise _explained(error, what) from None


def _explained(error: AzureError, what: str) -> KubewrightError:
    status = getattr(error, "status_code", None)
    if isinstance(error, ClientAuthenticationError) and not status:
        return KubewrightError(f"Cannot log in to Azure: {error.message}", fix=_LOG_IN)
    if not status or status == 408 or status >= 500 or status < 300:
        return TemporaryError(f"Azure does not answer when asked to {what}: {error.message}")
    # Resource Manager wraps its errors, and AKS does not. The SDK reads both.
    own = getattr(error, "error", None)
    code, message = (own.code, own.message) if own else (str(status), error.message)
    text = f"Azure refuses to {what}: {code}: {message}"
    if code in _LASTING:
        return KubewrightError(text, fix=_LASTING[code])
    if status in (409, 412, 429):
        return Busy(text)
    if status == 404:
        return NotFound(text)
    if status == 403:
        return Forbidden(text, fix="Have a role that allows this assigned to you.")
    return KubewrightError(text, fix=_LOG_IN if status == 401 else "")
