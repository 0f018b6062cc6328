"""Settings and failures of stores in a bucket. Every server here is on loopback."""

import json
import socket
import traceback
from datetime import timedelta

import pytest

from kubewright.errors import KubewrightError, TemporaryError
from kubewright.store import bucket as bucket_module
from kubewright.store import s3_settings
from kubewright.store.state import open_state
from kubewright.store.status import ClusterStatus


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    pause = timedelta(milliseconds=1)
    backoff = {"init_backoff": pause, "max_backoff": pause, "base": 2}
    monkeypatch.setitem(bucket_module.RETRIES, "backoff", backoff)


@pytest.fixture
def without_kops_keys(server, monkeypatch):
    monkeypatch.delenv("S3_ACCESS_KEY_ID")
    monkeypatch.delenv("S3_SECRET_ACCESS_KEY")


def find(url="s3://bucket"):
    return open_state(url).cluster("demo").find()


def names(url="s3://bucket"):
    return open_state(url).names()


def test_a_store_can_be_a_whole_bucket(bucket):
    open_state(f"s3://{bucket}").cluster("demo").create([], ClusterStatus())
    open_state(f"s3://{bucket}/team").cluster("theirs").create([], ClusterStatus())
    assert (names(f"s3://{bucket}"), names(f"s3://{bucket}/team")) == (["demo"], ["theirs"])


@pytest.mark.parametrize("call", [find, names])
def test_a_missing_bucket_is_not_an_empty_store(bucket, call):
    with pytest.raises(KubewrightError, match=r"bucket of .*s3://absent does not exist"):
        call("s3://absent")


@pytest.mark.parametrize("call", [find, names])
@pytest.mark.parametrize(
    ("status", "code", "expected"),
    [
        (403, "SignatureDoesNotMatch", "denied (403 SignatureDoesNotMatch)"),
        (400, "ExpiredToken", "denied (400 ExpiredToken)"),
        (301, "PermanentRedirect", "is in another region"),
        (400, "AuthorizationHeaderMalformed", "AWS_REGION to eu-west-3"),
        (400, "InvalidRequest", "refused a request (400 InvalidRequest)"),
        (501, "NotImplemented", "conditional writes"),
    ],
)
def test_a_refusal_is_explained_without_its_secrets(server, call, status, code, expected):
    echo = "<CanonicalRequest>x-amz-security-token:hunter2</CanonicalRequest>"
    server.answer = (status, f"<Error><Code>{code}</Code><Region>eu-west-3</Region>{echo}</Error>")
    with pytest.raises(KubewrightError) as failure:
        call()
    assert expected in str(failure.value)
    assert not isinstance(failure.value, TemporaryError)
    assert "hunter2" not in "".join(traceback.format_exception(failure.value))


def test_a_failing_server_is_tried_five_times(server):
    server.answer = (503, "<Error><Code>SlowDown</Code></Error>")
    with pytest.raises(TemporaryError, match="503 SlowDown"):
        find()
    assert len(server.requests) == 5


@pytest.mark.parametrize("call", [find, names])
def test_an_unreachable_endpoint_is_named(use_endpoint, call):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{deaf.getsockname()[1]}"
        use_endpoint(f"http://{host}")
        with pytest.raises(TemporaryError, match=f"Cannot reach .* from {host}"):
            call()


@pytest.mark.parametrize("endpoint", ["http://", "http://127.0.0.1 :1", "http://127.0.0.1:port"])
def test_an_endpoint_that_is_no_address_is_refused(use_endpoint, endpoint):
    use_endpoint(endpoint)
    with pytest.raises(KubewrightError, match="S3_ENDPOINT is not"):
        open_state("s3://bucket")


def test_the_variables_of_kops_win_over_those_of_aws(server, monkeypatch):
    for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "SESSION_TOKEN", "REGION"):
        monkeypatch.setenv(f"AWS_{name}", "other")
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", f"{server.url}/other")
    monkeypatch.setenv("S3_REGION", "fr-par")
    assert find("s3://bucket/team") is None
    request = server.requests[-1]
    assert request.path == "/bucket/team/demo/cluster.json"
    assert "Credential=kops-key/" in request.headers["Authorization"]
    assert "/fr-par/s3/" in request.headers["Authorization"]
    assert "other" not in str(request.headers)


def test_a_bucket_is_followed_to_its_region(server):
    server.region = "eu-west-3"
    assert find() is None
    assert "/eu-west-3/s3/" in server.requests[-1].headers["Authorization"]


def test_half_a_key_is_refused(server, monkeypatch):
    monkeypatch.delenv("S3_SECRET_ACCESS_KEY")
    with pytest.raises(KubewrightError, match="Set both"):
        find()


def test_an_aws_profile_gives_the_keys_and_the_region(server, without_kops_keys, home, monkeypatch):
    (home / ".aws").mkdir()
    (home / ".aws/config").write_text(
        "[profile ops]\nregion=eu-north-1\naws_access_key_id=ops-key\naws_secret_access_key=s\n"
    )
    monkeypatch.setenv("AWS_PROFILE", "ops")
    assert find() is None
    assert "Credential=ops-key/" in server.requests[0].headers["Authorization"]
    assert "/eu-north-1/s3/" in server.requests[0].headers["Authorization"]
    monkeypatch.setenv("AWS_PROFILE", "typo")
    with pytest.raises(KubewrightError, match=r"needs AWS credentials.*typo"):
        find()


def test_no_credentials_is_said_plainly(without_kops_keys):
    with pytest.raises(KubewrightError, match="none were found"):
        find()


def test_the_aws_variables_work_without_the_sdk(server, without_kops_keys, monkeypatch):
    monkeypatch.setattr(s3_settings, "find_spec", lambda name: None)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "aws-key")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "aws-secret")
    assert find() is None
    assert "Credential=aws-key/" in server.requests[0].headers["Authorization"]


def test_google_is_asked_for_the_right_object(server, monkeypatch):
    account = {"gcs_base_url": server.url, "disable_oauth": True}
    account |= dict.fromkeys(("client_email", "private_key", "private_key_id"), "")
    monkeypatch.setenv("GOOGLE_SERVICE_ACCOUNT_KEY", json.dumps(account))
    monkeypatch.setenv("GOOGLE_ALLOW_HTTP", "true")
    assert find("gs://bucket/team") is None
    assert server.requests[-1].path == "/bucket/team%2Fdemo%2Fcluster%2Ejson"


def test_azure_is_asked_for_the_right_blob(server, monkeypatch):
    monkeypatch.setenv("AZURE_STORAGE_ACCOUNT_KEY", "a2V5")
    monkeypatch.setenv("AZURE_STORAGE_ENDPOINT", server.url)
    monkeypatch.setenv("AZURE_ALLOW_HTTP", "true")
    with pytest.raises(KubewrightError, match="needs AZURE_STORAGE_ACCOUNT_NAME"):
        open_state("az://container")
    monkeypatch.setenv("AZURE_STORAGE_ACCOUNT_NAME", "account")
    assert find("az://container/team") is None
    assert server.requests[-1].path == "/container/team/demo/cluster.json"
    server.answer = (404, "<Error><Code>ContainerNotFound</Code></Error>")
    with pytest.raises(KubewrightError, match="does not exist"):
        find("az://container")
