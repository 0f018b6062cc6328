"""Create CAs, and issue certificates that are shaped like kubeadm's."""

from __future__ import annotations

import ipaddress
import warnings
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from typing import cast

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from kubewright.errors import KubewrightError

CA_LIFETIME = timedelta(days=3650)
CERTIFICATE_LIFETIME = timedelta(days=365)
# A machine whose clock is a little behind must accept a certificate made just now.
BACKDATING = timedelta(minutes=5)
# Bound to cluster-admin. Unlike system:masters, it loses its permissions when the binding is
# removed.
ADMIN_GROUP = "kubewright:admins"

# X.509 stops a common name at 64 characters. Kubernetes does not, and needs `system:node:NAME`.
warnings.filterwarnings("ignore", message="Attribute's length must be", module=__name__)


class Usage(StrEnum):
    CLIENT = "client"
    SERVER = "server"


_PURPOSES = {
    Usage.SERVER: ExtendedKeyUsageOID.SERVER_AUTH,
    Usage.CLIENT: ExtendedKeyUsageOID.CLIENT_AUTH,
}


@dataclass(frozen=True)
class Subject:
    """Whom a certificate is for. Kubernetes reads a user name and groups from the first two."""

    common_name: str
    organizations: tuple[str, ...] = ()
    usages: tuple[Usage, ...] = (Usage.CLIENT,)
    names: tuple[str, ...] = ()
    """DNS names and IP addresses."""


@dataclass(frozen=True)
class KeyPair:
    """A certificate and its private key, both in PEM."""

    certificate: str
    key: str = field(repr=False)

    @property
    def expires(self) -> datetime:
        return expiry(self.certificate)


def expiry(certificate: str) -> datetime:
    loaded = x509.load_pem_x509_certificate(certificate.encode())
    # On EC2 the agent uses the image's cryptography, which may be older than 42.
    if hasattr(loaded, "not_valid_after_utc"):
        return loaded.not_valid_after_utc
    return loaded.not_valid_after.replace(tzinfo=UTC)


def dns_names(certificate: str) -> list[str]:
    extensions = x509.load_pem_x509_certificate(certificate.encode()).extensions
    names = extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    return names.get_values_for_type(x509.DNSName)


def new_ca(common_name: str, now: datetime) -> KeyPair:
    key = ec.generate_private_key(ec.SECP256R1())
    name = _distinguished_name(Subject(common_name))
    certificate = (
        _draft(name, key, now, now + CA_LIFETIME)
        .issuer_name(name)
        .add_extension(_key_usage(signs_certificates=True), critical=True)
        .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(_alternative_names((common_name,)), critical=False)
        .sign(key, hashes.SHA256())
    )
    return _in_pem(certificate, key)


def issue(
    ca: KeyPair,
    subject: Subject,
    *,
    now: datetime,
    lifetime: timedelta = CERTIFICATE_LIFETIME,
) -> KeyPair:
    """Return a new key and its certificate, which expires no later than the CA does."""
    issuer = x509.load_pem_x509_certificate(ca.certificate.encode())
    remaining = ca.expires - now
    if remaining <= timedelta(0):
        raise KubewrightError(
            f"The CA {issuer.subject.rfc4514_string()} expired on "
            f"{ca.expires:%Y-%m-%d}, so it can issue no certificate.",
            fix=f"This machine's clock says {now:%Y-%m-%d}. Check that it is right.",
        )
    signing_key = cast(
        ec.EllipticCurvePrivateKey,
        serialization.load_pem_private_key(ca.key.encode(), password=None),
    )
    issuer_id = issuer.extensions.get_extension_for_class(x509.SubjectKeyIdentifier).value
    purposes = [purpose for usage, purpose in _PURPOSES.items() if usage in subject.usages]
    key = ec.generate_private_key(ec.SECP256R1())
    draft = (
        _draft(_distinguished_name(subject), key, now, now + min(lifetime, remaining))
        .issuer_name(issuer.subject)
        .add_extension(_key_usage(signs_certificates=False), critical=True)
        .add_extension(x509.ExtendedKeyUsage(purposes), critical=False)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(
            x509.AuthorityKeyIdentifier.from_issuer_subject_key_identifier(issuer_id),
            critical=False,
        )
    )
    if subject.names:
        draft = draft.add_extension(_alternative_names(subject.names), critical=False)
    return _in_pem(draft.sign(signing_key, hashes.SHA256()), key)


def _draft(
    name: x509.Name, key: ec.EllipticCurvePrivateKey, now: datetime, end: datetime
) -> x509.CertificateBuilder:
    return (
        x509.CertificateBuilder()
        .subject_name(name)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - BACKDATING)
        .not_valid_after(end)
    )


def _distinguished_name(subject: Subject) -> x509.Name:
    groups = {x509.NameAttribute(NameOID.ORGANIZATION_NAME, name) for name in subject.organizations}
    user = {x509.NameAttribute(NameOID.COMMON_NAME, subject.common_name, _validate=False)}
    return x509.Name([x509.RelativeDistinguishedName(part) for part in (groups, user) if part])


def _key_usage(*, signs_certificates: bool) -> x509.KeyUsage:
    return x509.KeyUsage(
        digital_signature=True,
        key_encipherment=True,
        key_cert_sign=signs_certificates,
        content_commitment=False,
        data_encipherment=False,
        key_agreement=False,
        crl_sign=False,
        encipher_only=False,
        decipher_only=False,
    )


def _alternative_names(names: tuple[str, ...]) -> x509.SubjectAlternativeName:
    hosts: set[str] = set()
    addresses: list[x509.GeneralName] = []
    for name in names:
        try:
            addresses.append(x509.IPAddress(ipaddress.ip_address(name)))
        except ValueError:
            hosts.add(name)
    return x509.SubjectAlternativeName(
        [*map(x509.DNSName, sorted(hosts)), *dict.fromkeys(addresses)]
    )


def _in_pem(certificate: x509.Certificate, key: ec.EllipticCurvePrivateKey) -> KeyPair:
    pem = serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
    )
    return KeyPair(certificate.public_bytes(pem).decode(), private.decode())
