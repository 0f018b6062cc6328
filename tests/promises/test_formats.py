"""What each format stored opens whole. Never regenerate a fixture: users have its like."""

import json
import shutil
from datetime import UTC, datetime
from pathlib import Path

import pytest

from kubewright.lifecycle.stored import renderings
from kubewright.pki.keyring import Keyring
from kubewright.store.state import open_state
from tests.e2e.terraform import Module
from tests.provider.conftest import user  # noqa: F401

FIRST, SECOND = (Path(__file__).with_name(f"format-{number}") for number in (1, 2))


@pytest.mark.binaries
@pytest.mark.parametrize("fixture", [FIRST, SECOND], ids=["format 1", "format 2"])
def test_a_store_and_a_terraform_state_plan_nothing(user, fixture):  # noqa: F811
    store = shutil.copytree(fixture / "store", user.home / "store")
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
    state = (fixture / "state.json").read_text().replace("/STORE", str(store))
    (module.directory / "terraform.tfstate").write_text(state)

    module.assert_plan_is_empty()
    assert ("encrypts its secrets" in module.run("plan")) == (fixture == FIRST)
    assert "a=b:NoSchedule" in user.kubewright("get", "ig", "--name=ours", "-oyaml").stdout
    assert "kubernetes" in user.kubewright("get", "certificates", "ours").stdout
    assert "4 destroyed" in module.destroy()
    assert list(store.iterdir()) == []


def test_format_2_opens_with_its_history_and_its_secrets():
    store = open_state(f"file://{SECOND}/secrets").cluster("demo")
    records = [*store.history(), store.read()]
    assets = [each.documents[0]["spec"]["fileAssets"][0]["content"] for each in records]
    values = [renderings.stored(store, each, "db").values for each in records]
    assert (assets, values) == (["one", "two"], [{"password": "first"}, {"password": "second"}])
    assert [each.provenance.author for each in records] == ["fixture", "fixture"]


def test_a_backup_of_format_2_decrypts():
    backups = open_state(f"file://{SECOND}/secrets").cluster("demo").backups()
    (backup,) = map(backups.find, backups.paths())
    assert list(backups.content(backup, "main", {"key": "YQ=="})) == [b"snapshot"]
