import json
import re
from datetime import UTC, datetime

import pytest
from cryptography import x509

from kubewright.node.config.machine import ENCRYPTION_CONFIG, PKI
from kubewright.node.credentials import credentials
from kubewright.pki.keyring import CertificateAuthority, Keyring
from tests.node.machines import FACTS, machine

NOW = datetime(2030, 1, 1, tzinfo=UTC)


@pytest.fixture(scope="module")
def keyring():
    return Keyring.generate(NOW)


def secrets_held(config, keyring):
    everything = "".join(credentials(config, FACTS, keyring, NOW).values())
    return {
        name
        for name, key_set in keyring.sets.items()
        if any(key.private in everything for key in key_set.keys)
    }


def test_a_worker_gets_nothing_that_signs_or_decrypts(keyring):
    files = credentials(machine("nodes"), FACTS, keyring, NOW)
    assert secrets_held(machine("nodes"), keyring) == set()
    keys = {path for path, text in files.items() if "PRIVATE KEY" in text}
    assert keys == {f"{PKI}/{name}.key" for name in ("kubelet", "kubelet-server", "kube-proxy")}
    ca = x509.load_pem_x509_certificate(keyring.trusted(CertificateAuthority.KUBERNETES).encode())
    for path in keys:
        issued = x509.load_pem_x509_certificate(files[path.replace(".key", ".crt")].encode())
        issued.verify_directly_issued_by(ca)
        assert not issued.extensions.get_extension_for_class(x509.BasicConstraints).value.ca
        assert "system:masters" not in issued.subject.rfc4514_string()


def test_the_control_plane_cannot_sign_for_etcd_or_the_front_proxy(keyring):
    held = secrets_held(machine("control"), keyring)
    assert held == {"kubernetes", "service-account", "encryption"}


@pytest.mark.parametrize("group", ["control", "nodes"])
def test_every_credential_that_the_configuration_names_is_issued(keyring, group):
    config = machine(group)
    named = set(re.findall(rf"{PKI}/[\w./-]+", config.to_json().decode()))
    assert named == set(credentials(config, FACTS, keyring, NOW))


def test_secrets_are_encrypted_and_never_written_in_the_clear(keyring):
    files = credentials(machine("control"), FACTS, keyring, NOW)
    ((name, secret),) = keyring.encryption_keys
    assert json.loads(files[ENCRYPTION_CONFIG])["resources"] == [
        {
            "resources": ["secrets"],
            "providers": [{"secretbox": {"keys": [{"name": name, "secret": secret}]}}],
        }
    ]


@pytest.mark.filterwarnings("ignore:Attribute's length must be")
def test_a_kubelet_is_known_by_its_machines_name_however_long(keyring):
    name = "n" * 63
    files = credentials(machine("nodes"), FACTS | {"name": name}, keyring, NOW)
    issued = x509.load_pem_x509_certificate(files[f"{PKI}/kubelet.crt"].encode())
    assert f"system:node:{name}".encode() in issued.tbs_certificate_bytes
