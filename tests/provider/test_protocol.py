"""The provider as a program: installing it, starting it, and its wire format."""

import hashlib
import json
import shutil
import stat
import threading
from decimal import Decimal
from pathlib import Path

import msgpack
import pytest

from kubewright import __version__
from kubewright.provider.cluster_schema import SCHEMA
from kubewright.provider.kubewright import Kubewright
from kubewright.provider.protocol.memory import remembering
from kubewright.provider.protocol.messages import DESCRIPTOR, message_class
from kubewright.provider.protocol.schema import Attribute, ListOf, Object, Primitive
from kubewright.provider.protocol.server import COOKIE
from kubewright.provider.protocol.service import Service
from kubewright.provider.protocol.unknown import Unknown
from kubewright.provider.protocol.values import decode, encode
from scripts.protocol import compiled
from tests.e2e.terraform import Module, both_binaries, cluster

SHIMS = ".terraform.d/plugins/terraform.local/kubewright/kubewright"


def upgraded(version, state):
    request = message_class("UpgradeRequest")(
        type_name="kubewright_cluster", version=version, raw_state={"json": state.encode()}
    )
    service = Service(Kubewright(), threading.Event())
    content = service.answer("UpgradeResourceState", request.SerializeToString())
    return message_class("StateReply").FromString(content)


def test_the_descriptor_is_that_of_the_proto_file():
    assert DESCRIPTOR.read_bytes() == compiled(), "Run `make protocol`."


def test_numbers_and_what_is_known_of_an_unknown_come_back_exactly():
    kind = Object({"all": Attribute(ListOf(Primitive.NUMBER), "")})
    refined = msgpack.ExtType(12, b"\x81\x01\xc2")
    wire = msgpack.packb({"all": [0, 0.5, "0.1", str(2**70), None, refined]})
    values = {"all": [0, Decimal("0.5"), Decimal("0.1"), 2**70, None, Unknown(*refined)]}
    assert decode(kind, wire) == values == decode(kind, encode(kind, values))


def test_a_state_opens_whatever_attributes_have_come_and_gone_since():
    reply = upgraded(1, json.dumps({"name": "demo", "gone": 1, "kubelet": {"max_pods": 0}}))
    assert decode(SCHEMA, reply.state.msgpack) == {"name": "demo", "kubelet": {"max_pods": 0}}


def test_a_state_of_a_later_schema_is_refused():
    assert "A newer provider" in upgraded(SCHEMA.version + 1, "{}").diagnostics[0].summary


def test_only_schemas_and_silent_verdicts_are_remembered_and_only_for_the_same_code(tmp_path):
    asked = []

    def answer(method, request):
        asked.append((method, request))
        return request

    calls = [("GetProviderSchema", b"schema"), ("ValidateResourceConfig", b"")]
    others = [("ValidateResourceConfig", b"secret"), ("ReadResource", b"")]
    for code in ("old", "old", "new"):
        for method, request in calls + others:
            assert remembering(answer, tmp_path, code)(method, request) == request
    assert asked == calls + others + others + calls + others
    assert not any(b"secret" in file.read_bytes() for file in tmp_path.glob("*") if file.is_file())


@pytest.mark.binaries
class TestInstalled:
    def test_the_shim_never_changes_but_for_its_version(self, user):
        (shim,) = user.home.glob(f"{SHIMS}/{__version__}/*/*")
        content = shim.read_bytes().replace(__version__.encode(), b"VERSION")
        assert hashlib.sha256(content).hexdigest()[:16] == "b09af1b816235b9c"

    @both_binaries
    def test_init_needs_no_configuration_and_locks_the_same_hash_anywhere(self, user, binary):
        first = Module(user, binary).write({"demo": cluster()})
        assert "is valid" in first.run("validate")
        user.kubewright("provider", "install", "--dir", "else where")
        second = Module(user, binary, "second")
        (second.directory / "main.tf.json").write_text(
            (first.directory / "main.tf.json").read_text()
        )
        second.run("init", f"-plugin-dir={user.home}/else where")
        locks = {(each.directory / ".terraform.lock.hcl").read_text() for each in (first, second)}
        assert len(locks) == 1

    @both_binaries
    def test_a_shim_of_another_version_says_what_to_run(self, user, binary):
        (shim,) = user.home.glob(f"{SHIMS}/*/*/*")
        shim.write_text(shim.read_text().replace(__version__, "0.0.9"))
        text = Module(user, binary).write({"demo": cluster()}).run("plan", code=1)
        assert f"provider 0.0.9, but the kubewright on PATH is {__version__}" in text
        assert "terraform init -upgrade" in text

    def test_a_missing_program_is_named(self, module):
        module.write({"demo": cluster()}).user.environment["PATH"] = "/nowhere"
        assert "kubewright is not on PATH" in module.run("plan", code=1)

    def test_a_long_temporary_directory_and_a_useless_cache_do_no_harm(self, module, home):
        (deep := home / ("x" * 120)).mkdir()
        module.user.environment |= {"TMPDIR": str(deep), "KUBEWRIGHT_CACHE": "/dev/null/cache"}
        assert "1 to add" in module.write({"demo": cluster()}).run("plan")

    def test_a_file_larger_than_grpcs_default_limit_passes(self, module):
        asset = {"path": "/srv/large", "content": "x" * 3_000_000}
        module.write({"demo": cluster(file_assets=[asset])}).apply()
        module.assert_plan_is_empty()

    @both_binaries
    def test_it_serves_without_tls_when_terraform_has_turned_that_off(self, user, binary):
        user.environment["TF_DISABLE_PLUGIN_TLS"] = "1"
        assert "1 to add" in Module(user, binary).write({"demo": cluster()}).run("plan")

    def test_without_tls_it_listens_only_in_a_private_directory(self, user):
        user.environment["TF_PLUGIN_MAGIC_COOKIE"] = COOKIE
        with user.start("kubewright", "provider", "serve", "kubewright", __version__) as process:
            try:
                *_, network, address, _, certificate = process.stdout.readline().split("|")
                assert (network, certificate) == ("unix", "\n")
                assert stat.S_IMODE(Path(address).parent.stat().st_mode) == 0o700
            finally:
                process.kill()
        shutil.rmtree(Path(address).parent)
