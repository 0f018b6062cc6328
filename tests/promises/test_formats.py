"""What the first release stored opens whole. Never regenerate the fixture: users have its like."""

import json
import shutil
from datetime import UTC, datetime
from pathlib import Path

import pytest

from kubewright.pki.keyring import Keyring
from tests.e2e.terraform import Module
from tests.provider.conftest import user  # noqa: F401

FIRST = Path(__file__).with_name("format-1")


@pytest.mark.binaries
def test_a_store_and_a_terraform_state_of_format_1_plan_nothing(user):  # noqa: F811
    store = shutil.copytree(FIRST / "store", user.home / "store")
    for file in store.glob("*/cluster.json"):
        file.write_text(file.read_text().replace("/HOME", str(user.home)))
    # The fixture has no private key, so each gets one of its kind.
    fresh = json.loads(Keyring.generate(datetime.now(UTC)).to_json())
    for file in store.glob("*/keys/keyring.json"):
        keyring = json.loads(file.read_text())
        for name, key_set in keyring.items():
            key_set["keys"][0]["private"] = fresh[name]["keys"][0]["private"]
        file.write_text(json.dumps(keyring))
    user.environment["KUBEWRIGHT_STATE"] = f"file://{store}"
    module = Module(user, "terraform").copy(FIRST, "main.tf")
    state = (FIRST / "state.json").read_text().replace("/STORE", str(store))
    (module.directory / "terraform.tfstate").write_text(state)

    module.assert_plan_is_empty()
    assert "a=b:NoSchedule" in user.kubewright("get", "ig", "--name=ours", "-oyaml").stdout
    assert "kubernetes" in user.kubewright("get", "certificates", "ours").stdout
    assert "4 destroyed" in module.destroy()
    assert list(store.iterdir()) == []
