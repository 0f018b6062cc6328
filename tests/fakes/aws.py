"""moto's server, with what the tests need of an account: images, a bucket, and a log of calls."""

import io
import logging
import re
import threading
from datetime import UTC, datetime
from functools import cache
from urllib.parse import parse_qs

import boto3
from moto.ec2.models import ec2_backends
from moto.ec2.models.amis import Ami
from moto.elbv2.models import elbv2_backends
from moto.moto_api._internal import moto_api_backend
from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import make_server

from tests.fakes.moto_gaps import CONSOLES, mend

ACCOUNT, REGION, BUCKET = "123456789012", "us-east-1", "state"
CANONICAL = "099720109477"
UBUNTU = "ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-{}-server-{}"
_READS = ("Describe", "Get", "List", "GET", "HEAD")
_ROUTE53 = {
    ("GET", "hostedzone"): "ListHostedZones",
    ("GET", "rrset"): "ListResourceRecordSets",
    ("POST", "rrset"): "ChangeResourceRecordSets",
    ("POST", "associatevpc"): "AssociateVPCWithHostedZone",
    ("POST", "disassociatevpc"): "DisassociateVPCFromHostedZone",
}
_FAULTS = {
    "ec2": "<Response><Errors><Error><Code>{}</Code></Error></Errors></Response>",
    "s3": "<Error><Code>{}</Code><Message>No</Message></Error>",
    "events": '{{"__type": "{}"}}',
    "sqs": '{{"__type": "{}"}}',
    "kms": '{{"__type": "{}"}}',
}
_FAULT = "<ErrorResponse><Error><Code>{}</Code><Message>No</Message></Error></ErrorResponse>"


def is_write(call):
    return not call.partition(":")[2].startswith(_READS)


class Moto:
    """`interfere(call)` may give a fault, as (status, code, whether the call takes effect)."""

    def __init__(self, host="127.0.0.1", handler=None):
        mend()
        self.consoles, self.callers = CONSOLES, set()
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        self.calls, self.interfere = [], lambda call: None
        self.permits = lambda key, call, parameters: True
        # moto's state is not safe to use from two threads.
        self.mutex = threading.RLock()
        self._application = DomainDispatcherApplication(create_backend_app)
        self._server = make_server(host, 0, self._serve, threaded=True, request_handler=handler)
        self.url = f"http://{host}:{self._server.port}"
        self.environment = {
            "AWS_ENDPOINT_URL": self.url,
            "AWS_ACCESS_KEY_ID": "operator",
            "AWS_SECRET_ACCESS_KEY": "testing",
            "AWS_EC2_METADATA_DISABLED": "true",
            "KUBEWRIGHT_STATE": f"s3://{BUCKET}/team",
        }
        self.client = cache(self._client)
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()

    def close(self):
        self._server.shutdown()

    def reset(self):
        self.interfere = lambda call: None
        self.permits = lambda key, call, parameters: True
        with self.mutex:
            moto_api_backend.reset()
        self.client("s3").create_bucket(Bucket=BUCKET)
        for architecture in ("amd64", "arm64"):
            for day in ("20260101", "20260714"):
                self.add_image(f"ami-{architecture}{day}", UBUNTU.format(architecture, day))
        # Newer, under the same name, and a stranger's.
        self.add_image("ami-stranger", UBUNTU.format("amd64", "20270101"), owner="111111111111")
        self.calls.clear()
        self.callers.clear()

    def add_image(self, image, name, *, owner=CANONICAL, region=REGION):
        backend, day = self.ec2(region), re.search(r"\d{8}$|$", name)[0] or "20260101"
        backend.amis[image] = Ami(
            backend,
            image,
            name=name,
            owner_id=owner,
            public=True,
            architecture="arm64" if "arm64" in name else "x86_64",
            creation_date=datetime.strptime(day, "%Y%m%d").replace(tzinfo=UTC),
            root_device_type="ebs",
        )
        backend.get_snapshot(backend.amis[image].ebs_snapshot.id).volume.size = 8

    def add_zone(self, name, **more):
        made = self.client("route53").create_hosted_zone(Name=name, CallerReference=name, **more)
        return made["HostedZone"]["Id"].rpartition("/")[2]

    def ec2(self, region=REGION):
        return ec2_backends[ACCOUNT][region]

    def targets(self, region=REGION):
        """The instances that are registered with a load balancer."""
        groups = elbv2_backends[ACCOUNT][region].target_groups.values()
        return [name for group in groups for name in group.targets]

    def _client(self, service, region=REGION):
        keys = {"aws_access_key_id": "tests", "aws_secret_access_key": "testing"}
        return boto3.client(service, region, endpoint_url=self.url, **keys)

    def _serve(self, environ, start_response):
        body = b""
        if length := environ.get("CONTENT_LENGTH"):
            body = environ["wsgi.input"].read(int(length))
            environ["wsgi.input"] = io.BytesIO(body)
        with self.mutex:
            self.calls.append(call := _name_of(environ, body))
            key = re.search(r"Credential=(\w+)|$", environ.get("HTTP_AUTHORIZATION", ""))[1]
            self.callers.add((key, call))
            is_ec2 = call.startswith("ec2:")
            denial = 403, "UnauthorizedOperation" if is_ec2 else "AccessDenied", False
            permitted = self.permits(key, call, parse_qs(body.decode()) if is_ec2 else {})
            if not (fault := self.interfere(call) if permitted else denial):
                return list(self._application(environ, start_response))
            status, code, takes_effect = fault
            if takes_effect:
                list(self._application(environ, lambda *arguments: None))
            start_response(f"{status} Fault", [])
            return [_FAULTS.get(call.partition(":")[0], _FAULT).format(code).encode()]


def _name_of(environ, body):
    found = re.search(r"/([-\w]+)/aws4_request", environ.get("HTTP_AUTHORIZATION", ""))
    service = found[1] if found else "s3"
    method, path = environ["REQUEST_METHOD"], environ["PATH_INFO"].rstrip("/")
    if service == "s3":
        return f"s3:{method} {path}"
    if service == "route53":
        return "route53:" + _ROUTE53.get((method, path.rpartition("/")[2]), "GetHostedZone")
    action = environ.get("HTTP_X_AMZ_TARGET", "").rpartition(".")[2]
    return f"{service}:{action or parse_qs(body.decode())['Action'][0]}"
