"""Prove and verify which instance is calling, with a signed request that only STS can check."""

from __future__ import annotations

import re
from collections.abc import Mapping
from urllib.parse import urlsplit
from xml.etree import ElementTree

import urllib3
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.utils import get_environ_proxies

from kubewright.clouds.aws.api import Aws, Raw
from kubewright.errors import TemporaryError
from kubewright.node.agent.platform import JoinRefused

WHO_AM_I = b"Action=GetCallerIdentity&Version=2011-06-15"
CLUSTER_HEADER = "X-Kubewright-Cluster"
FORM = {"Content-Type": "application/x-www-form-urlencoded"}
_SIGNED = ("Authorization", "X-Amz-Date", "X-Amz-Security-Token")


def sign(aws: Aws, cluster_id: str) -> dict[str, str]:
    """Return the headers of a GetCallerIdentity request that is bound to this cluster."""
    url = aws.client("sts").meta.endpoint_url
    request = AWSRequest("POST", f"{url}/", FORM | {CLUSTER_HEADER: cluster_id}, WHO_AM_I)
    SigV4Auth(aws.session.get_credentials(), "sts", aws.region).add_auth(request)
    return dict(request.headers)


def caller(aws: Aws, account: str, cluster_id: str, proof: Mapping[str, str]) -> tuple[str, str]:
    """Return the IAM role and the instance that signed the request.

    Only the signature is the caller's. We choose where it goes, and with which body.
    """
    signed = re.search(r"SignedHeaders=([^,]*)", proof.get("Authorization", ""))
    if not signed or CLUSTER_HEADER.lower() not in signed[1].split(";"):
        raise JoinRefused("the proof was not made for this cluster")
    headers = {key: proof[key] for key in _SIGNED if key in proof} | FORM
    headers[CLUSTER_HEADER] = cluster_id
    url = aws.client("sts").meta.endpoint_url
    proxy = get_environ_proxies(url).get(urlsplit(url).scheme)
    with urllib3.ProxyManager(proxy) if proxy else urllib3.PoolManager() as pool:
        answer = pool.request("POST", f"{url}/", body=WHO_AM_I, headers=headers, timeout=20)
    if answer.status >= 500 or b"Throttling" in answer.data:
        raise TemporaryError("STS is busy")
    arn = ElementTree.fromstring(answer.data).findtext(".//{*}Arn") if answer.status == 200 else ""
    if not (
        found := re.fullmatch(rf"arn:[-\w]+:sts::{account}:assumed-role/(.+)/(i-\w+)", arn or "")
    ):
        raise JoinRefused("STS does not vouch for an instance of this account")
    return found[1], found[2]


def roles_of(aws: Aws, instance: Raw) -> list[str]:
    if not (arn := instance.get("IamInstanceProfile", {}).get("Arn")):
        return []
    found = aws.call("iam", "get_instance_profile", InstanceProfileName=arn.rpartition("/")[2])
    return [role["RoleName"] for role in found["InstanceProfile"]["Roles"]]
