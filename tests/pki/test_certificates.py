from contextlib import nullcontext
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID
from cryptography.x509.verification import PolicyBuilder, Store, VerificationError

from kubewright.errors import KubewrightError
from kubewright.pki.certificates import Subject, Usage, issue, new_ca

NOW = datetime(2030, 1, 1, tzinfo=UTC)
CA_CERTIFICATE = new_ca("kubernetes", NOW)
SERVER = Subject("api", usages=(Usage.SERVER,), names=("api.example.com", "192.0.2.1"))


def parsed(pair):
    return x509.load_pem_x509_certificate(pair.certificate.encode())


def issued(subject, **options):
    return parsed(issue(CA_CERTIFICATE, subject, **{"now": NOW} | options))


def extension(certificate, kind):
    return certificate.extensions.get_extension_for_class(kind).value


def values(certificate, oid):
    return sorted(each.value for each in certificate.subject.get_attributes_for_oid(oid))


def test_only_an_ca_may_sign():
    for certificate, signs in ((parsed(CA_CERTIFICATE), True), (issued(Subject("a")), False)):
        assert extension(certificate, x509.BasicConstraints).ca is signs
        assert extension(certificate, x509.KeyUsage).key_cert_sign is signs


def test_a_certificate_is_trusted_by_its_ca_and_not_by_a_name_conflict():
    certificate = issued(Subject("a"))
    certificate.verify_directly_issued_by(parsed(CA_CERTIFICATE))
    with pytest.raises(InvalidSignature):
        certificate.verify_directly_issued_by(parsed(new_ca("kubernetes", NOW)))


def test_a_strict_verifier_accepts_a_server_under_its_names_only():
    policy, certificate = (
        PolicyBuilder().store(Store([parsed(CA_CERTIFICATE)])).time(NOW),
        issued(SERVER),
    )
    for name in (x509.DNSName("api.example.com"), x509.IPAddress(ip_address("192.0.2.1"))):
        assert policy.build_server_verifier(name).verify(certificate, [])[0] == certificate
    with pytest.raises(VerificationError):
        policy.build_server_verifier(x509.DNSName("example.com")).verify(certificate, [])


def test_each_certificate_has_a_key_and_a_serial_of_its_own():
    one, other = (issue(CA_CERTIFICATE, Subject("a"), now=NOW) for _ in range(2))
    assert load_pem_private_key(one.key.encode(), None).public_key() == parsed(one).public_key()
    assert one.key != other.key
    assert parsed(one).serial_number != parsed(other).serial_number


@pytest.mark.parametrize("user", ["admin", "kubewright:Zoë", "system:node:" + "n" * 63])
def test_the_subject_names_the_user_and_the_groups(user):
    with pytest.warns(UserWarning, match="length") if len(user) > 64 else nullcontext():
        certificate = issued(Subject(user, ("b", "a")))
        assert values(certificate, NameOID.COMMON_NAME) == [user]
        assert values(certificate, NameOID.ORGANIZATION_NAME) == ["a", "b"]


@pytest.mark.parametrize(
    ("usages", "purposes"),
    [
        ((Usage.CLIENT,), [ExtendedKeyUsageOID.CLIENT_AUTH]),
        ((Usage.SERVER,), [ExtendedKeyUsageOID.SERVER_AUTH]),
        (tuple(Usage), [ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]),
    ],
)
def test_a_certificate_has_only_the_purposes_asked_for(usages, purposes):
    assert list(extension(issued(Subject("a", usages=usages)), x509.ExtendedKeyUsage)) == purposes


def test_names_are_told_from_addresses_and_appear_once():
    subject = Subject("a", names=("b", "::1", "*.a", "b", "0:0:0:0:0:0:0:1", "127.0.0.1"))
    names = extension(issued(subject), x509.SubjectAlternativeName)
    assert names.get_values_for_type(x509.DNSName) == ["*.a", "b"]
    assert list(map(str, names.get_values_for_type(x509.IPAddress))) == ["::1", "127.0.0.1"]


@pytest.mark.parametrize(
    ("options", "end"),
    [
        ({}, NOW + timedelta(days=365)),
        ({"lifetime": timedelta(hours=1)}, NOW + timedelta(hours=1)),
        ({"lifetime": timedelta(days=100_000)}, NOW + timedelta(days=3650)),
        ({"now": NOW + timedelta(days=3649)}, NOW + timedelta(days=3650)),
    ],
)
def test_a_certificate_starts_a_little_early_and_ends_with_its_ca_at_the_latest(options, end):
    certificate = issued(Subject("a"), **options)
    assert certificate.not_valid_before_utc == options.get("now", NOW) - timedelta(minutes=5)
    assert certificate.not_valid_after_utc == end


def test_an_expired_ca_says_when_it_ended_and_what_the_clock_says():
    with pytest.raises(KubewrightError, match=r"(?s)expired on 2039-12-30.*says 2041-01-01"):
        issued(Subject("a"), now=NOW.replace(year=2041))


def test_a_key_stays_out_of_tracebacks():
    assert "PRIVATE" not in repr(CA_CERTIFICATE)
