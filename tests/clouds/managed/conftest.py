import os
from pkgutil import resolve_name

import pytest

from kubewright.clouds.managed.cloud import ManagedCloud
from kubewright.registry import clouds_with
from kubewright.registry.features import Feature
from tests.cli.conftest import kw  # noqa: F401


@pytest.fixture
def fake_for(monkeypatch, home):
    """Starts a cloud's fake, and points this process at it."""
    started = []
    # Taking the lock would make it, which `kw.refuses` would count as a write.
    (home / ".local/share/kubewright/state").mkdir(parents=True)

    def start(name):
        started.append(cloud := resolve_name(f"tests.fakes.{name}:{name.title()}")())
        for variable, value in cloud.environment.items():
            monkeypatch.setenv(variable, value)
        return cloud

    for name in list(os.environ):
        if name.startswith(("AWS_", "S3_", "OVH_", "GOOGLE_", "CLOUDSDK_", "AZURE_")):
            monkeypatch.delenv(name)
    monkeypatch.setattr(ManagedCloud, "poll_seconds", 0.001)
    monkeypatch.setattr(ManagedCloud, "lag_seconds", 5)
    yield start
    for cloud in started:
        cloud.close()
        assert cloud.faults == [], cloud.faults[0]


@pytest.fixture(params=clouds_with(Feature.MANAGED))
def cloud(request, fake_for):
    return fake_for(request.param)
