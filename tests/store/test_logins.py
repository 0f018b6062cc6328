"""gs:// and az:// take the logins that GKE and AKS take, and gs:// paces its writes."""

import json
import os
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qs, unquote

import pytest
import requests

from kubewright.errors import KubewrightError
from kubewright.store import bucket
from kubewright.store.opening import open_blobs
from kubewright.store.pacing import WritePacer
from kubewright.store.state import open_state
from tests.fakes.fake_cloud import Refusal, StandIn

IMPERSONATION = "/v1/projects/-/serviceAccounts/ci@shop.iam.example:generateAccessToken"


class Services(StandIn):
    """Google's token services, and a bucket that takes one write a second for each object.

    It keeps no content, so every read finds nothing.
    """

    def __init__(self, clock):
        super().__init__()
        self.clock, self.bearers, self.written = clock, [], {}

    def answer(self, request):
        if request.path == "/sts":
            assert parse_qs(request.text)["subject_token"] == ["from-ci"]
            return {"access_token": "federated", "expires_in": 3600}
        if request.path == IMPERSONATION:
            assert request.headers["Authorization"] == "Bearer federated"
            expires = datetime.now(UTC) + timedelta(hours=1)
            return {"accessToken": "impersonated", "expireTime": f"{expires:%Y-%m-%dT%H:%M:%SZ}"}
        self.bearers.append(request.headers.get("Authorization"))
        if request.method == "GET":
            raise Refusal(404, {})
        now, name = self.clock.monotonic(), unquote(request.path)
        assert now - self.written.get(name, now - 1) >= 1, "429 SlowDown"
        self.written[name] = now
        return 200, {}, {"ETag": '"1"', "x-goog-generation": "1"}


@pytest.fixture
def services(monkeypatch, clock):
    found = Services(clock)
    address = found.url.removeprefix("http://")
    settings = {"GOOGLE_BASE_URL": found.url, "AZURE_STORAGE_ENDPOINT": found.url}
    settings |= dict.fromkeys(("GOOGLE_ALLOW_HTTP", "AZURE_ALLOW_HTTP", "NO_GCE_CHECK"), "true")
    settings |= {"GCE_METADATA_HOST": address, "GOOGLE_CLOUD_PROJECT": "shop"}
    settings |= {
        "AZURE_STORAGE_ACCOUNT_NAME": "account",
        "AZURE_TOKEN_CREDENTIALS": "AzureCliCredential",
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(bucket, "_GOOGLE_PACER", WritePacer(clock))
    yield found
    found.close()
    assert found.faults == []


def federate(services, monkeypatch, directory, *, impersonating=False):
    (directory / "token").write_text("from-ci")
    login = {
        "type": "external_account",
        "audience": "//iam.googleapis.com/projects/1/locations/global/"
        "workloadIdentityPools/p/providers/ci",
        "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
        "token_url": f"{services.url}/sts",
        "credential_source": {"file": str(directory / "token")},
    }
    if impersonating:
        # The SDK accepts only https, which the stand-in does not speak.
        real, send = "https://iamcredentials.googleapis.com", requests.Session.request
        login["service_account_impersonation_url"] = real + IMPERSONATION

        def redirected(session, method, url, **options):
            return send(session, method, url.replace(real, services.url), **options)

        monkeypatch.setattr(requests.Session, "request", redirected)
    (directory / "login.json").write_text(json.dumps(login))
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(directory / "login.json"))


@pytest.mark.parametrize("token", ["federated", "impersonated"])
def test_google_takes_a_login_from_ci(services, monkeypatch, tmp_path, token):
    federate(services, monkeypatch, tmp_path, impersonating=token == "impersonated")
    assert open_blobs("gs://bucket/team").read("a") is None
    assert services.bearers == [f"Bearer {token}"]


def test_google_gets_one_write_a_second_for_each_object(services, monkeypatch, tmp_path, clock):
    federate(services, monkeypatch, tmp_path)
    first, second = open_blobs("gs://bucket/team"), open_blobs("gs://bucket/team")
    started = clock.monotonic()
    for name in "abc":
        first.create(name, b"")
    assert clock.monotonic() == started
    second.write("a", b"")
    first.remove("a")
    assert len(services.bearers) == 5


def test_a_missing_google_login_is_explained(services, monkeypatch, tmp_path):
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "none.json"))
    with pytest.raises(KubewrightError, match="gcloud auth application-default login"):
        open_state("gs://bucket")


@pytest.mark.parametrize("logged_in", [True, False])
def test_azure_takes_az_login(services, monkeypatch, tmp_path, logged_in):
    answer = json.dumps({"accessToken": "from-az", "expires_on": 2**32})
    script = f"echo '{answer}'" if logged_in else "echo 'Please run az login' >&2; exit 1"
    (az := tmp_path / "az").write_text(f"#!/bin/sh\n{script}\n")
    az.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    if logged_in:
        assert open_blobs("az://container").read("a") is None
        assert services.bearers == ["Bearer from-az"]
    else:
        with pytest.raises(KubewrightError, match="Run `az login`"):
            open_blobs("az://container")
