"""The server's certificates: the generated one that invites pin, and the operator's own for browsers."""

import datetime
import ipaddress
import ssl
from contextlib import suppress
from pathlib import Path

from ...protocol.errors import InputError
from ...protocol.invite import PINNED_NAME

_VALID_DAYS = 825  # the most that Apple's browsers take. Devices check the fingerprint and no date.

Pair = tuple[Path, Path]  # a certificate and its key


def generate_certificate(host: str) -> tuple[bytes, bytes]:
    """A self-signed P-256 certificate and its key, as PEM."""
    from cryptography import x509
    from cryptography.hazmat.primitives.asymmetric import ec
    from cryptography.hazmat.primitives.hashes import SHA256
    from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
    from cryptography.x509.oid import ExtendedKeyUsageOID

    try:
        alternative = x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        alternative = x509.DNSName(host)
    key, serial = ec.generate_private_key(ec.SECP256R1()), x509.random_serial_number()
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "Umbel server")])
    start = datetime.datetime.now(datetime.UTC) - datetime.timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), serial)
        .not_valid_before(start)
        .not_valid_after(start + datetime.timedelta(days=_VALID_DAYS))
        .add_extension(x509.SubjectAlternativeName([alternative]), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .sign(key, SHA256())
    )
    pem = Encoding.PEM
    return certificate.public_bytes(pem), key.private_bytes(pem, PrivateFormat.PKCS8, NoEncryption())


def server_context(pinned: Pair, own: Pair | None = None) -> ssl.SSLContext:
    """Shows the operator's `own` certificate, as last renewed, unless asked for the pinned one."""
    context = _load(pinned)
    if own is None:
        return context
    current, loaded = _load(own), _written(own)

    def choose(sock: ssl.SSLSocket | ssl.SSLObject, name: str | None, _: object) -> None:
        nonlocal current, loaded
        if name == PINNED_NAME:
            return
        with suppress(OSError, InputError):  # halfway through a renewal, the old pair still serves
            if (written := _written(own)) != loaded:
                current, loaded = _load(own), written
        sock.context = current

    context.sni_callback = choose
    return context


def _written(pair: Pair) -> list[int]:
    return [path.stat().st_mtime_ns for path in pair]


def _load(pair: Pair) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version, context.num_tickets = ssl.TLSVersion.TLSv1_3, 0
    try:
        context.load_cert_chain(*pair, password="")
    except OSError as error:
        raise InputError(
            f"{pair[0]} and {pair[1]} are not a PEM certificate and its unencrypted key: {error.strerror}."
        ) from error
    return context
