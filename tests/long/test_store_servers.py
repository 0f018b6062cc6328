"""The suites of the store and its lock, against servers that we did not write."""

import base64
import hmac
import uuid
from email.utils import formatdate

import botocore.session
import pytest
import urllib3

from tests.e2e.users import eventually
from tests.long import servers
from tests.store.conftest import blobs, clock, demo, no_cloud_settings, state  # noqa: F401
from tests.store.test_cluster import *  # noqa: F403
from tests.store.test_lease import *  # noqa: F403

USER, SECRET = "operator", base64.b64encode(b"only for these tests").decode()


@pytest.fixture(scope="module")
def minio(tmp_path_factory):
    settings = {"MINIO_ROOT_USER": USER, "MINIO_ROOT_PASSWORD": SECRET}
    settings |= {"MINIO_BROWSER": "off", "MINIO_UPDATE": "off"}
    data = tmp_path_factory.mktemp("minio")
    command = [servers.minio(), "server", "--address=127.0.0.1:{port}", data]
    with servers.serving(command, settings) as url:
        eventually(lambda: urllib3.request("GET", f"{url}/minio/health/cluster").status == 200)
        yield url


@pytest.fixture(scope="module")
def azurite():
    settings = {"AZURITE_ACCOUNTS": f"{USER}:{SECRET}", "PATH": servers.node_path()}
    flags = ["--blobPort={port}", "--inMemoryPersistence", "--disableTelemetry", "--silent"]
    with servers.serving([servers.azurite(), *flags], settings) as url:
        yield url


def create_container(endpoint, name):
    headers = {"x-ms-date": formatdate(usegmt=True), "x-ms-version": "2023-11-03"}
    lines = ["PUT", *[""] * 11, *(f"{key}:{value}" for key, value in headers.items())]
    signed = "\n".join([*lines, f"/{USER}/{USER}/{name}", "restype:container"])
    signature = base64.b64encode(hmac.digest(base64.b64decode(SECRET), signed.encode(), "sha256"))
    headers["Authorization"] = f"SharedKey {USER}:{signature.decode()}"
    answer = urllib3.request("PUT", f"{endpoint}/{name}?restype=container", headers=headers)
    assert answer.status == 201, answer.data


@pytest.fixture(params=["minio", "azurite"])
def url(request, monkeypatch, no_cloud_settings):  # noqa: F811
    server, name = request.getfixturevalue(request.param), f"bucket-{uuid.uuid4().hex}"
    if request.param == "minio":
        settings = {"S3_ENDPOINT": server, "S3_ACCESS_KEY_ID": USER, "S3_SECRET_ACCESS_KEY": SECRET}
        client = botocore.session.get_session().create_client(
            "s3",
            "us-east-1",
            endpoint_url=server,
            aws_access_key_id=USER,
            aws_secret_access_key=SECRET,
        )
        client.create_bucket(Bucket=name)
    else:
        settings = {"AZURE_STORAGE_ACCOUNT_NAME": USER, "AZURE_STORAGE_ACCOUNT_KEY": SECRET}
        settings |= {"AZURE_STORAGE_ENDPOINT": f"{server}/{USER}", "AZURE_ALLOW_HTTP": "true"}
        create_container(f"{server}/{USER}", name)
    for variable, value in settings.items():
        monkeypatch.setenv(variable, value)
    return f"{'s3' if request.param == 'minio' else 'az'}://{name}/team/state"
