"""What Terraform's azurerm provider needs before its first request: endpoints and a token."""

import base64
import datetime
import ipaddress
import json
import ssl
import tempfile
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.fakes.fake_cloud import StandIn

TENANT = "11111111-1111-1111-1111-111111111111"
_CLAIMS = json.dumps({"oid": TENANT, "tid": TENANT, "appid": TENANT}).encode()
TOKEN = f"e30.{base64.urlsafe_b64encode(_CLAIMS).decode().rstrip('=')}.e30"


class AzureLogin(StandIn):
    """The provider asks for its endpoints only over TLS."""

    def __init__(self, resource_manager):
        self._directory, self._resource_manager = tempfile.TemporaryDirectory(), resource_manager
        file = Path(self._directory.name, "server.pem")
        file.write_bytes(_key_and_certificate())
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(file)
        super().__init__(tls)
        self.environment = {
            "SSL_CERT_FILE": str(file),
            "ARM_METADATA_HOSTNAME": self.url.removeprefix("https://"),
            "ARM_RESOURCE_PROVIDER_REGISTRATIONS": "none",
            "ARM_PROVIDER_ENHANCED_VALIDATION": "false",
            "ARM_USE_CLI": "false",
            **dict.fromkeys(("ARM_TENANT_ID", "ARM_CLIENT_ID", "ARM_CLIENT_SECRET"), TENANT),
        }

    def answer(self, request):
        if request.path.endswith("/token"):
            return {"access_token": TOKEN, "token_type": "Bearer", "expires_in": 3600}
        assert request.path == "/metadata/endpoints", request.target
        login = {"loginEndpoint": self.url, "audiences": [self._resource_manager]}
        return {
            "name": "Fake",
            "resourceManager": self._resource_manager,
            "microsoftGraphResourceId": self.url,
            "authentication": login | {"tenant": "common", "identityProvider": "AAD"},
            "suffixes": {"storage": "storage.test", "keyVaultDns": "vault.test"},
        }

    def close(self):
        super().close()
        self._directory.cleanup()


def _key_and_certificate():
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name = x509.Name.from_rfc4514_string("CN=login")
    hour, address = datetime.timedelta(hours=1), x509.IPAddress(ipaddress.ip_address("127.0.0.1"))
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - hour, now + hour)
        .add_extension(x509.SubjectAlternativeName([address]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem, form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    return key.private_bytes(pem, form, serialization.NoEncryption()) + certificate.public_bytes(
        pem
    )
