"""A throwaway certificate authority."""

import base64
import datetime
import ipaddress
import ssl
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import NameOID

LOOPBACK_NAMES = ("127.0.0.1", "localhost")


@dataclass(frozen=True)
class Certificate:
    cert_file: Path
    key_file: Path
    ca_file: Path

    @property
    def ca_bundle(self) -> str:
        """The issuer, as a webhook configuration or a kubeconfig wants it."""
        return base64.b64encode(self.ca_file.read_bytes()).decode()

    def server_context(self, require_client: bool = False) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.cert_file, self.key_file)
        if require_client:
            context.load_verify_locations(self.ca_file)
            context.verify_mode = ssl.CERT_REQUIRED
        return context

    def client_context(self) -> ssl.SSLContext:
        """A context that trusts this certificate's issuer."""
        return ssl.create_default_context(cafile=self.ca_file)


class Authority:
    """Keeps its files in a new folder under `folder`."""

    def __init__(self, folder: Path) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix="ca-", dir=folder))
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._name = _subject(self._folder.name)
        self.ca_file = self._folder / "ca.crt"
        constraints = x509.BasicConstraints(ca=True, path_length=None)
        self.ca_file.write_bytes(self._sign(self._name, self._key, constraints, days=30))

    def issue(
        self,
        names: Sequence[str] = LOOPBACK_NAMES,
        common_name: str = "test",
        organization: str | None = None,
        days: float = 7,
    ) -> Certificate:
        """A certificate for a server or a client; with `days=-1`, an expired one."""
        key = ec.generate_private_key(ec.SECP256R1())
        alternatives = x509.SubjectAlternativeName([_general_name(name) for name in names])
        folder = Path(tempfile.mkdtemp(dir=self._folder))
        issued = Certificate(folder / "tls.crt", folder / "tls.key", self.ca_file)
        subject = _subject(common_name, organization)
        issued.cert_file.write_bytes(self._sign(subject, key, alternatives, days))
        issued.key_file.write_bytes(
            key.private_bytes(
                serialization.Encoding.PEM,
                serialization.PrivateFormat.TraditionalOpenSSL,
                serialization.NoEncryption(),
            )
        )
        return issued

    def _sign(
        self,
        subject: x509.Name,
        key: ec.EllipticCurvePrivateKey,
        extension: x509.ExtensionType,
        days: float,
    ) -> bytes:
        now = datetime.datetime.now(datetime.UTC)
        return (
            x509.CertificateBuilder()
            .subject_name(subject)
            .issuer_name(self._name)
            .public_key(key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - datetime.timedelta(days=30))
            .not_valid_after(now + datetime.timedelta(days=days))
            .add_extension(extension, critical=False)
            .sign(self._key, hashes.SHA256())
            .public_bytes(serialization.Encoding.PEM)
        )


def _subject(common_name: str, organization: str | None = None) -> x509.Name:
    parts = {NameOID.COMMON_NAME: common_name, NameOID.ORGANIZATION_NAME: organization}
    return x509.Name([x509.NameAttribute(oid, text) for oid, text in parts.items() if text])


def _general_name(name: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(name))
    except ValueError:
        return x509.DNSName(name)
