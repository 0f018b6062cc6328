"""What the ssh cloud accepts and refuses before it reaches any host."""

import pytest
import yaml

from kubewright.lifecycle.stored.secret_files import Invalid, backup_credentials
from tests.cli.conftest import kw  # noqa: F401
from tests.e2e.users import EXAMPLES

CREATE = "create cluster rack --cloud ssh --dry-run -o yaml"
EXAMPLE = (EXAMPLES / "ssh.yaml").read_text()
WEB = "web-1: {address: web-1.example.com}"
KEYS = "aws_access_key_id = id\naws_secret_access_key = s%3/+\n"


def hosts(text):
    groups = (each for each in yaml.safe_load_all(text) if each["kind"] == "InstanceGroup")
    return {each["metadata"]["name"]: each["spec"]["hosts"] for each in groups}


def test_the_flags_give_each_host_a_name_and_a_login(kw):  # noqa: F811
    flags = "--control-plane-hosts A.example.com --node-hosts ops@e:2222,10.0.0.7,n.one,n.two"
    assert hosts(kw.reads(f"{CREATE} {flags}")) == {
        "control-plane": {"a": {"address": "A.example.com"}},
        "nodes": {
            "e": {"address": "e", "user": "ops", "port": 2222},
            "10-0-0-7": {"address": "10.0.0.7"},
            "n-one": {"address": "n.one"},
            "n-two": {"address": "n.two"},
        },
    }


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("", "--control-plane-hosts"),
        ("--control-plane-hosts a,b", "1, 3 or 5"),
        ("--control-plane-hosts a --node-hosts a", "is also that of the host a"),
        ("--control-plane-hosts a:ssh", "is not [USER@]HOST[:PORT]"),
        ("--control-plane-hosts=-oProxyCommand=x", "address"),
        ("--control-plane-hosts a --node-count 2", "--node-count"),
    ],
)
def test_bad_flags_are_refused(kw, flags, words):  # noqa: F811
    assert words in kw.refuses(f"{CREATE} {flags}")


def test_the_example_is_stored_without_reaching_a_host(kw):  # noqa: F811
    kw("create -f -", EXAMPLE)
    assert hosts(kw("get all rack -o yaml")) == hosts(EXAMPLE)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (WEB, "web-1: {address: cp-1.example.com}", "is also that of the host cp-1"),
        (WEB, "cp-1: {address: other}", "is also a host of the group control-plane"),
        (WEB, "Web_1: {address: a}", "Web_1"),
        (WEB, "web-1: {address: ops@a}", "user"),
        (WEB, "web-1: {address: 'a; reboot'}", "address"),
        (WEB, "web-1: {address: a, user: '-oX=y'}", "a user's name"),
        (WEB, "web-1: {address: a, hostKey: nonsense}", "hostKey"),
        (WEB, "web-1: {address: a, password: hunter2}", "a manifest holds no password"),
        (WEB, "web-1: {address: a, privateAddress: 10.0.0.12}", "is also that of the host"),
        ("role: Node", "role: Node\n  minSize: 2", "a group's size is its number of hosts"),
        ("user: ops", "bastion: b", "Set IdentityFile or ProxyJump"),
        ("cloudProvider: ssh", "cloudProvider: local", "hosts"),
        ("  ssh:", "  networking: {amazonvpc: {}}\n  ssh:", "amazonvpc"),
    ],
)
def test_a_mistake_is_named(kw, old, new, words):  # noqa: F811
    said = kw.refuses("create -f -", EXAMPLE.replace(old, new))
    assert words in said
    assert "hunter2" not in said


@pytest.mark.parametrize(
    "text", [f"\ufeff[default]\n{KEYS}".replace("\n", "\r\n"), f"[other]\na=b\n[default]\n{KEYS}"]
)
def test_only_the_default_access_key_goes_to_the_hosts(text):
    assert backup_credentials(text.encode()) == f"[default]\n{KEYS}"


@pytest.mark.parametrize("value", ['"id"', "'id'", "id # mine"])
def test_a_key_that_the_sdk_would_misread_is_refused(value):
    with pytest.raises(Invalid, match="a space, a quote"):
        backup_credentials(f"[default]\n{KEYS.replace('= id', f'= {value}')}".encode())
