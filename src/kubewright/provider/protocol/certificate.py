"""The TLS certificate that Terraform insists on. The socket's directory is what guards access."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from kubewright.files import write_atomically

_START = b"-----BEGIN CERTIFICATE-----"


def key_and_certificate(file: Path) -> tuple[bytes, bytes]:
    """Return both as PEM.

    They are cached in `file`, because making them would slow each start by a third.
    """
    with suppress(OSError):
        key, start, rest = file.read_bytes().partition(_START)
        if start:
            return key, start + rest
    key, certificate = _self_signed()
    with suppress(OSError):
        write_atomically(file, key + certificate)
    return key, certificate


def _self_signed() -> tuple[bytes, bytes]:
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes
    from cryptography.hazmat.primitives.asymmetric import ec
    from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "localhost")])
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1)
        .not_valid_before(datetime(2000, 1, 1, tzinfo=UTC))
        .not_valid_after(now + timedelta(days=36500))
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), critical=False)
        .sign(key, hashes.SHA256())
    )
    private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    return private, certificate.public_bytes(Encoding.PEM)
