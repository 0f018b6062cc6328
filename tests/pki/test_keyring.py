import base64
import json
import traceback
from datetime import UTC, datetime

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.serialization import load_pem_private_key, load_pem_public_key

from kubewright.errors import KubewrightError
from kubewright.pki.keyring import CertificateAuthority, Keyring, KeySet

NOW = datetime(2030, 1, 1, tzinfo=UTC)


@pytest.fixture(scope="module")
def ring():
    return Keyring.generate(NOW)


@pytest.fixture(scope="module")
def other():
    return Keyring.generate(NOW)


def test_each_ca_is_a_separate_one(ring):
    found = [
        x509.load_pem_x509_certificate(ring.trusted(each).encode()) for each in CertificateAuthority
    ]
    names = [certificate.subject.rfc4514_string() for certificate in found]
    assert names == ["CN=kubernetes", "CN=etcd-ca", "CN=front-proxy-ca"]
    assert len({ring.signer(each).key for each in CertificateAuthority}) == 3


def test_the_keys_for_tokens_and_secrets_are_of_the_kinds_that_kubernetes_takes(ring):
    private = load_pem_private_key(ring.service_account_key.encode(), None)
    assert private.key_size == 2048
    assert private.public_key() == load_pem_public_key(ring.service_account_public_keys.encode())
    [(_, secret)] = ring.encryption_keys
    assert len(base64.b64decode(secret)) == 32


def test_two_clusters_share_no_key(ring, other):
    assert all(
        ring.sets[name].keys[0].private != other.sets[name].keys[0].private for name in ring.sets
    )


def test_a_stored_keyring_reads_back_the_same(ring):
    assert Keyring.from_json(ring.to_json()) == ring


def test_a_new_primary_signs_while_the_trusted_keys_stay_the_same(ring, other):
    def both(primary):
        return Keyring(
            {
                name: KeySet(primary.sets[name].primary, ring.sets[name].keys + new.keys)
                for name, new in other.sets.items()
            }
        )

    staged, promoted = both(ring), Keyring.from_json(both(other).to_json())
    etcd = CertificateAuthority.ETCD
    assert (staged.signer(etcd), promoted.signer(etcd)) == (ring.signer(etcd), other.signer(etcd))
    assert (
        staged.trusted(etcd) == promoted.trusted(etcd) == ring.trusted(etcd) + other.trusted(etcd)
    )
    assert promoted.service_account_key == other.service_account_key
    assert promoted.encryption_keys == other.encryption_keys + ring.encryption_keys


def changed(**sets):
    return lambda content: json.dumps(json.loads(content) | sets).encode()


DAMAGE = {
    "empty": lambda content: b"",
    "cut short": lambda content: content[:-50],
    "not text": lambda content: content + b"\xff",
    "another shape": lambda content: b"[]",
    "a set is missing": lambda content: content.replace(b'"etcd"', b'"other"'),
    "no primary": changed(etcd={"primary": "gone", "keys": []}),
    "half a key": changed(etcd={"primary": "a", "keys": [{"id": "a", "public": ""}]}),
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_keyring_is_refused_without_showing_a_key(ring, damage):
    with pytest.raises(KubewrightError, match=r"(?s)damaged.*backup") as caught:
        Keyring.from_json(damage(ring.to_json()))
    assert "BEGIN" not in "".join(traceback.format_exception(caught.value))


def test_keys_stay_out_of_tracebacks(ring):
    shown = repr(ring) + repr(ring.sets)
    assert "PRIVATE" not in shown
    assert ring.encryption_keys[0][1] not in shown
