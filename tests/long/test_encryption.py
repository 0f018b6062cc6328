"""A user's encryption keys come and go on a real cluster, and everything stays readable."""

import base64
import json

import pytest

from tests.e2e.users import manifest, user_at

pytestmark = [pytest.mark.binaries, pytest.mark.timeout(900)]


def configuration(name, *resources):
    key = {"name": name, "secret": base64.b64encode(name.encode().ljust(32)).decode()}
    entry = {"resources": resources, "providers": [{"aescbc": {"keys": [key]}}]}
    return json.dumps({"kind": "EncryptionConfiguration", "resources": [entry]})


def test_what_each_configuration_wrote_is_read_under_the_later_ones(home):
    def apply_and_write(name, *, supplied):
        (home / "c.yaml").write_text(manifest("demo", cluster={"encryptionConfig": supplied}))
        user.kubewright("apply", "-f", "c.yaml", "--yes")
        user.kubectl("create", "secret", "generic", name, "--from-literal=a=b")
        user.kubectl("create", "configmap", name, "--from-literal=a=b")

    with user_at(home) as user:
        store = ("create", "secret", "encryptionconfig", "demo", "--force", "-f-")
        apply_and_write("own", supplied=False)
        user.kubewright(*store, stdin=configuration("first", "secrets", "configmaps"))
        apply_and_write("first", supplied=True)
        user.kubewright(*store, stdin=configuration("second", "secrets"))
        apply_and_write("second", supplied=True)
        apply_and_write("own-again", supplied=False)
        for kind in ("secrets", "configmaps"):
            found = {each["metadata"]["name"] for each in user.get(kind)}
            assert found >= {"own", "first", "second", "own-again"}
        user.assert_plan_is_empty("demo")
