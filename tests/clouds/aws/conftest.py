import os

import pytest

from kubewright.clock import Clock
from tests.cli.conftest import kw  # noqa: F401
from tests.clouds.aws.policies import allows, documented_policy
from tests.fakes.aws import Moto
from tests.fakes.keep_alive import KeepAlive


@pytest.fixture(scope="session")
def moto_server():
    server = Moto(handler=KeepAlive)
    yield server
    server.close()


@pytest.fixture
def aws(moto_server, monkeypatch):
    for name in list(os.environ):
        if name.startswith(("S3_", "AWS_")):
            monkeypatch.delenv(name)
    for name, value in moto_server.environment.items():
        monkeypatch.setenv(name, value)
    moto_server.reset()
    yield moto_server
    calls = {call for key, call in moto_server.callers if key == "operator"}
    calls -= {"kms:Encrypt", "kms:Decrypt"}
    assert [call for call in calls if not allows(documented_policy(), call)] == []


@pytest.fixture
def no_pauses(monkeypatch):
    monkeypatch.setattr(Clock, "sleep", lambda clock, seconds: None)


@pytest.fixture
def quick_clock(monkeypatch):
    """Let time pass only in pauses, which take none, so that a wait in vain soon gives up."""
    pauses = []
    monkeypatch.setattr(Clock, "monotonic", lambda clock: sum(pauses))
    monkeypatch.setattr(Clock, "sleep", lambda clock, seconds: pauses.append(seconds))
