"""A throwaway certificate authority, with a certificate for the broker and one for a client."""

import datetime
import ipaddress

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

KEY_PASSWORD = "key-secret"
PEM = serialization.Encoding.PEM


def _name(common_name):
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, common_name)])


def _certificate(name, key, authority_key, *extensions):
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(
        _name("authority"), _name(name), key.public_key(), x509.random_serial_number(),
        now - day, now + day,
    )  # fmt: skip
    identifiers = (
        x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
        x509.AuthorityKeyIdentifier.from_issuer_public_key(authority_key.public_key()),
    )
    for extension in *extensions, *identifiers:
        builder = builder.add_extension(extension, isinstance(extension, x509.BasicConstraints))
    return builder.sign(authority_key, hashes.SHA256()).public_bytes(PEM)


def _private(key, encryption):
    return key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, encryption)


def write_certificates(folder):
    """ca.pem, broker.pem (with its key), client.pem, and client.key under KEY_PASSWORD.

    The authority states no key usage, like one from a plain `openssl req -x509`.
    """
    authority, broker, client = (ec.generate_private_key(ec.SECP256R1()) for _ in range(3))
    is_authority = x509.BasicConstraints(ca=True, path_length=None)
    loopback = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    files = {
        "ca.pem": _certificate("authority", authority, authority, is_authority),
        "broker.pem": _private(broker, serialization.NoEncryption())
        + _certificate("broker", broker, authority, loopback),
        "client.pem": _certificate("client", client, authority),
        "client.key": _private(
            client, serialization.BestAvailableEncryption(KEY_PASSWORD.encode())
        ),
    }
    for name, content in files.items():
        (folder / name).write_bytes(content)
