"""Our certificates against kubeadm's. The table in docs/security.md lists what may differ."""

import base64
import json
import re
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import load_pem_public_key
from ruamel.yaml import YAML

from kubewright.kube.client import tls_context
from kubewright.lifecycle.context import Context
from kubewright.lifecycle.self_managed.cluster import SelfManagedCluster
from kubewright.lifecycle.use_cases import access
from kubewright.node.config.machine import PKI
from kubewright.node.credentials import credentials
from kubewright.pki.keyring import CertificateAuthority, Keyring
from kubewright.registry import descriptor_of
from kubewright.store.keys import KEYRING
from kubewright.store.state import open_state
from kubewright.store.status import ClusterStatus
from tests.downloads import kubernetes_bin
from tests.node.machines import FACTS, PLATFORM, machine
from tests.spec.samples import built, manifest

pytestmark = pytest.mark.binaries

PAGE = Path(__file__).parents[2] / "docs/security.md"
SPEC = """additionalSans: [public.example.test, 198.51.100.7]
clusterDNSDomain: inside.test
serviceClusterIPRange: 172.30.0.0/20"""
CAS = ("ca", "etcd/ca", "front-proxy-ca")
KEY_USAGES = (
    "digital_signature",
    "content_commitment",
    "key_encipherment",
    "data_encipherment",
    "key_agreement",
    "key_cert_sign",
    "crl_sign",
)


def run_kubeadm(version, directory):
    start = {
        "kind": "InitConfiguration",
        "localAPIEndpoint": {"advertiseAddress": FACTS["address"]},
        # Named, so that kubeadm does not search this machine for a container runtime.
        "nodeRegistration": {"name": FACTS["name"], "criSocket": f"unix://{directory}/none.sock"},
    }
    cluster = {
        "kind": "ClusterConfiguration",
        "kubernetesVersion": f"v{version}",
        "certificatesDir": str(directory / "pki"),
        "controlPlaneEndpoint": PLATFORM.api_host,
        "apiServer": {"certSANs": ["public.example.test", "198.51.100.7"]},
        "networking": {"dnsDomain": "inside.test", "serviceSubnet": "172.30.0.0/20"},
    }
    config = directory / "kubeadm.yaml"
    documents = ({"apiVersion": "kubeadm.k8s.io/v1beta4"} | each for each in (start, cluster))
    config.write_text("\n---\n".join(map(json.dumps, documents)))
    phase = [kubernetes_bin(version) / "kubeadm", "init", "phase"]
    for step in (["certs", "all"], ["kubeconfig", "all", f"--kubeconfig-dir={directory}"]):
        subprocess.run([*phase, *step, f"--config={config}"], check=True)


@pytest.fixture(scope="module", params=descriptor_of("local").kubernetes_versions)
def theirs(request, tmp_path_factory):
    """PEM by our name for it."""
    directory = tmp_path_factory.mktemp("kubeadm")
    run_kubeadm(request.param, directory)
    pki = directory / "pki"
    found = {str(path.relative_to(pki))[:-4]: path.read_text() for path in pki.rglob("*.crt")}
    renamed = {"controller-manager": "kube-controller-manager", "scheduler": "kube-scheduler"}
    for path in directory.glob("*.conf"):
        (user,) = YAML(typ="safe").load(path)["users"]
        pem = base64.b64decode(user["user"]["client-certificate-data"]).decode()
        found[renamed.get(path.stem, path.stem)] = pem
    return found, (pki / "sa.pub").read_text()


@pytest.fixture
def ours(monkeypatch):
    now = datetime.now(UTC)
    keyring = Keyring.generate(now)
    files = credentials(machine("control", SPEC), FACTS, keyring, now)
    found = {
        path.removeprefix(f"{PKI}/").removesuffix(".crt"): pem
        for path, pem in files.items()
        if path.endswith(".crt")
    }
    assert found.pop("signer") == found["ca"] == keyring.trusted(CertificateAuthority.KUBERNETES)

    context, spec = Context(open_state()), built(manifest(SPEC))
    store = context.state.cluster(spec.name)
    record = store.create(spec.documents(), ClusterStatus(endpoint=f"https://{PLATFORM.api_host}"))
    store.write_file(KEYRING, keyring.to_json())
    monkeypatch.setenv("USER", "USER")
    found["admin"] = access.credential(context, spec.name)["status"]["clientCertificateData"]

    def keeping_certificate(ca, certificate, key):
        found["super-admin"] = certificate
        return tls_context(ca, certificate, key)

    monkeypatch.setattr("kubewright.lifecycle.self_managed.login.tls_context", keeping_certificate)
    assert SelfManagedCluster(context, store, record, spec, record.status).client
    return found, files[f"{PKI}/sa.pub"]


def key_type(key):
    if isinstance(key, rsa.RSAPublicKey):
        return f"RSA {key.key_size}"
    return f"ECDSA {key.curve.name.replace('secp256r1', 'P-256')}"


def signs(ca, certificate):
    try:
        certificate.verify_directly_issued_by(ca)
    except (InvalidSignature, ValueError):
        return False
    return True


def lifetime(certificate):
    """Counted from a start that both tools put five minutes in the past."""
    span = certificate.not_valid_after_utc - certificate.not_valid_before_utc
    minutes = round(span / timedelta(minutes=1)) - 5
    units = (("d", 1440), ("h", 60), ("m", 1))
    return next(f"{minutes // size}{unit}" for unit, size in units if minutes % size == 0)


def fields(certificate, cas):
    extensions = {type(each.value): each.value for each in certificate.extensions}
    ca_id = extensions.get(x509.AuthorityKeyIdentifier)
    constraints = extensions[x509.BasicConstraints]
    return {
        "version": {certificate.version.name},
        "subject": {attribute.rfc4514_string() for attribute in certificate.subject},
        "issuer": {certificate.issuer.rfc4514_string()},
        "signed by": {name for name, each in cas.items() if signs(each, certificate)},
        "CA key id": {
            name for name, each in cas.items() if ca_id and ca_id.key_identifier == key_id(each)
        },
        "names": {
            f"{'DNS' if isinstance(name, x509.DNSName) else 'IP'}:{name.value}"
            for name in extensions.get(x509.SubjectAlternativeName, ())
        },
        "key usage": {name for name in KEY_USAGES if getattr(extensions[x509.KeyUsage], name)},
        "extended usage": {oid.dotted_string for oid in extensions.get(x509.ExtendedKeyUsage, ())},
        "basic constraints": {f"ca={constraints.ca}", f"path={constraints.path_length}"},
        "lifetime": {lifetime(certificate)},
        "key": {key_type(certificate.public_key())},
        "hash": {certificate.signature_hash_algorithm.name},
        "extensions": {
            f"{each.oid.dotted_string} critical={each.critical}" for each in certificate.extensions
        },
    }


def key_id(ca):
    return ca.extensions.get_extension_for_class(x509.SubjectKeyIdentifier).value.digest


def described(pems):
    loaded = {name: x509.load_pem_x509_certificate(pem.encode()) for name, pem in pems.items()}
    cas = {name: loaded[name] for name in CAS}
    return {name: fields(certificate, cas) for name, certificate in loaded.items()}


def explained(shared):
    """The page's table, as (certificate, field): (only in kubeadm's, only in ours)."""
    section = PAGE.read_text().partition("## Differences from kubeadm")[2]
    found = {}
    for row in re.findall(r"^\|(.*)\|$", section, re.MULTILINE)[2:]:
        names, field, their, our, reason = (cell.strip() for cell in row.split("|"))
        assert reason, f"no reason is given for {names}: {field}"
        for name in shared if names == "All" else quoted(names):
            found[name, field] = (quoted(their), quoted(our))
    return found


def quoted(cell):
    return set(re.findall("`([^`]+)`", cell))


def test_the_differences_are_exactly_those_with_a_stated_reason(theirs, ours):
    their, our = described(theirs[0]), described(ours[0])
    shared = their.keys() & our.keys()
    found = {(name, "issued"): ({"yes"}, {"no"}) for name in their.keys() - shared}
    found |= {(name, "issued"): ({"no"}, {"yes"}) for name in our.keys() - shared}
    for name in shared:
        for field, values in their[name].items():
            if values != our[name][field]:
                found[name, field] = (values - our[name][field], our[name][field] - values)
    assert found == explained(shared)


def test_tokens_are_signed_with_the_same_type_of_key(theirs, ours):
    their, our = (key_type(load_pem_public_key(each[1].encode())) for each in (theirs, ours))
    assert our == their
