"""Call EKS about one cluster, and follow the operations that the calls start."""

from __future__ import annotations

import base64
import uuid
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from botocore import exceptions

from kubewright.clouds.aws.api import LOG_IN, THROTTLED, Aws, AwsError, Raw
from kubewright.clouds.managed.model import Busy, Operation, Status
from kubewright.errors import KubewrightError
from kubewright.pki.kubeconfig import Credential

GONE = ("ResourceNotFoundException",)
NEW_ROLE = ("does not exist", "could not be assumed", "Error in role params", "Managed Policies")
"""What EKS says of a role that IAM has yet to tell it about."""
_PASSING = ("CREATING", "UPDATING", "DELETING", "PENDING")
# EKS takes a token for 15 minutes, whatever expiry its address names.
_TOKEN_LIFE = timedelta(minutes=14)
_AGAIN = "Correct the cause, and run the command again."


def status(raw: Raw) -> Status:
    """Return the status of a cluster, a node group or an add-on."""
    state = raw["status"]
    if "FAILED" not in state and state != "DEGRADED":
        return Status(busy=f"it is {state}" if state in _PASSING else "")
    issues = (
        f"{e.get('code')}: {e.get('message')}" for e in raw.get("health", {}).get("issues", ())
    )
    return Status(failure="; ".join([f"it is {state}", *issues]))


class Api:
    def __init__(self, aws: Aws, name: str, lag_seconds: float) -> None:
        self.aws, self.name, self._lag = aws, name, lag_seconds

    def call(self, operation: str, /, **parameters: Any) -> Raw:
        try:
            return self.aws.call("eks", operation, **parameters)
        except AwsError as error:
            if error.code in ("ResourceInUseException", *THROTTLED):
                raise Busy(error.message) from None
            if error.code == "AccessDeniedException":
                fix = "The credentials lack a permission. docs/managed-clouds.md lists them."
                raise KubewrightError(error.message, fix=fix) from None
            raise

    def within(self, operation: str, /, **parameters: Any) -> Raw:
        """Call an operation on something within the cluster."""
        return self.call(operation, clusterName=self.name, **parameters)

    def start(self, operation: str, /, **parameters: Any) -> Raw:
        """Start an operation, with an idempotency token that lasts only while a lost answer is
        retried.

        A token that outlived a failed operation would get that one's answer, and start nothing.
        """
        own = "name" if "cluster" in operation else "clusterName"
        token = str(uuid.uuid4())
        return self.call(operation, clientRequestToken=token, **{own: self.name}, **parameters)

    def listed(self, operation: str, key: str, /, **parameters: Any) -> list[Any]:
        given = {"clusterName": self.name, "ignore": GONE, **parameters}
        return self.aws.pages("eks", operation, key, **given)

    def cluster(self) -> Raw | None:
        return self.call("describe_cluster", name=self.name, ignore=GONE).get("cluster")

    def group(self, name: str) -> Raw | None:
        return self.within("describe_nodegroup", nodegroupName=name, ignore=GONE).get("nodegroup")

    def groups(self) -> list[Raw]:
        return [raw for raw in map(self.group, self.group_names()) if raw]

    def group_names(self) -> list[str]:
        return self.listed("list_nodegroups", "nodegroups")

    def update(self, operation: str, subject: str, /, **parameters: Any) -> Operation:
        """Start an update, and follow it.

        Only the update reports a failure: its subject ends up ACTIVE.
        """
        made = self.start(operation, **parameters)["update"]
        at = {key: parameters.get(key) for key in ("nodegroupName", "addonName")}
        at |= {"name": self.name, "updateId": made["id"], "ignore": GONE}

        def pending_reason(raw: Raw) -> str | None:
            if raw["status"] in ("Failed", "Cancelled"):
                errors = [f"{e.get('errorCode')}: {e.get('errorMessage')}" for e in raw["errors"]]
                words = "; ".join(errors) or raw["status"]
                raise KubewrightError(f"EKS could not update {subject}: {words}", fix=_AGAIN)
            return None if raw["status"] == "Successful" else "its update is in progress"

        def read() -> Raw | None:
            found = self.call("describe_update", **at).get("update")
            return {"errors": [], **found} if found else None

        return self._watch(read, f"the update of {subject}", pending_reason)

    def until_made(self, read: Callable[[], Raw | None], subject: str) -> Operation:
        return self._watch(read, subject, lambda raw: _pending_reason(raw, subject, "FAILED"))

    def until_gone(self, read: Callable[[], Raw | None], subject: str) -> Operation:
        def pending_reason() -> str | None:
            return _pending_reason(raw, subject, "DELETE_FAILED") if (raw := read()) else None

        return pending_reason

    def credential(self) -> Credential:
        """Return a token: a presigned STS GetCallerIdentity request, which the cluster sends for
        us.
        """

        def name_the_cluster(request: Any, **others: Any) -> None:
            request.headers["x-k8s-aws-id"] = self.name

        try:
            # Not the shared client, whose other calls would get the header too.
            sts = self.aws.session.create_client("sts", self.aws.region)
            sts.meta.events.register("before-sign.sts.GetCallerIdentity", name_the_cluster)
            url = sts.generate_presigned_url("get_caller_identity", ExpiresIn=60, HttpMethod="GET")
        except (exceptions.BotoCoreError, exceptions.ClientError) as error:
            raise KubewrightError(f"Cannot make a token for EKS: {error}", fix=LOG_IN) from None
        text = base64.urlsafe_b64encode(url.encode()).decode().rstrip("=")
        return Credential(f"k8s-aws-v1.{text}", expires=self.aws.clock.now() + _TOKEN_LIFE)

    def _watch(
        self, read: Callable[[], Raw | None], subject: str, judge: Callable[[Raw], str | None]
    ) -> Operation:
        started = self.aws.clock.monotonic()

        def pending_reason() -> str | None:
            if raw := read():
                return judge(raw)
            if self.aws.clock.monotonic() - started < self._lag:
                return "it is not listed yet"
            raise KubewrightError(f"EKS no longer has {subject}.", fix="Run the command again.")

        return pending_reason


def _pending_reason(raw: Raw, subject: str, failed: str) -> str | None:
    found = status(raw)
    if raw["status"].endswith(failed):
        raise KubewrightError(f"On EKS, {subject} has failed: {found.failure}", fix=_AGAIN)
    return found.busy or None
