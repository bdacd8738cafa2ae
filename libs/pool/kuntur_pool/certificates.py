"""The certificate of a pool's NATS servers: the admin's, or one from the pool's own authority."""

import datetime
import ipaddress
import ssl
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from kuntur_pool.disk import write_whole
from kuntur_pool.errors import PoolError, explained

_LIFETIME = datetime.timedelta(days=3650)
_RENEWAL = datetime.timedelta(days=365)
_CLOCK_SKEW = datetime.timedelta(days=1)
_PEM = serialization.Encoding.PEM


class Certificate(NamedTuple):
    """As PEM text."""

    chain: bytes
    key: bytes
    ca: str | None


def read_authority(path: Path) -> str:
    """Only the certificates: this goes into every ticket, and the file may hold a key too."""
    return b"".join(c.public_bytes(_PEM) for c in _certificates(path)).decode()


def read_certificate(chain: Path, key: Path, ca: Path | None, hosts: Iterable[str]) -> Certificate:
    """The admin's own, if it is good for all these hosts."""
    names = _names(_certificates(chain)[0])
    for host in hosts:
        wildcard = x509.DNSName("*." + host.lower().partition(".")[2])
        if _name(host) not in names and wildcard not in names:
            known = ", ".join(sorted(str(name.value) for name in names)) or "no host"
            raise PoolError(f"{chain} is for {known}, not for {host}; use one of its names")
    with explained(f"read {key}", "name a file that you can read"):
        secret = key.read_bytes()
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(chain, key, password="")
    except ssl.SSLError:
        raise PoolError(
            f"{key} is not the key of {chain}; name its key, as PEM without a passphrase"
        ) from None
    return Certificate(chain.read_bytes(), secret, read_authority(ca) if ca else None)


def own_certificate(folder: Path, hosts: Iterable[str]) -> Certificate:
    """The authority in `folder` is made once, so tickets outlast any change of the hosts."""
    authority_file, server_file = folder / "authority.pem", folder / "server.pem"
    if not authority_file.exists():
        write_whole(authority_file, _issue(None, set()))
        server_file.unlink(missing_ok=True)
    authority = _read_pair(authority_file)
    names = {_name(host) for host in (*hosts, "localhost", "127.0.0.1", "::1")}
    last = _read_pair(server_file).certificate if server_file.exists() else None
    if not last or not names <= _names(last) or last.not_valid_after_utc < _now() + _RENEWAL:
        write_whole(server_file, _issue(authority, names | (_names(last) if last else set())))
    server = _read_pair(server_file)
    return Certificate(
        server.certificate.public_bytes(_PEM),
        _key_text(server.key),
        authority.certificate.public_bytes(_PEM).decode(),
    )


class _Pair(NamedTuple):
    certificate: x509.Certificate
    key: ec.EllipticCurvePrivateKey


def _issue(authority: _Pair | None, names: set[x509.GeneralName]) -> bytes:
    """A server's certificate and key; or, without an authority, those of a new one."""
    key, is_ca = ec.generate_private_key(ec.SECP256R1()), authority is None
    title = "Kuntur pool authority" if is_ca else "Kuntur NATS server"
    subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, title)])
    signer = authority.key if authority else key
    draft = x509.CertificateBuilder(
        issuer_name=authority.certificate.subject if authority else subject,
        subject_name=subject,
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
    )
    draft = draft.not_valid_before(_now() - _CLOCK_SKEW)
    draft = draft.not_valid_after(_now() + (3 * _LIFETIME if is_ca else _LIFETIME))
    usage = x509.KeyUsage(True, False, False, False, False, is_ca, is_ca, False, False)
    extensions: list[tuple[x509.ExtensionType, bool]] = [
        (x509.BasicConstraints(is_ca, None), True),
        (usage, True),
        (x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False),
        (x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), False),
    ]
    if not is_ca:
        # On a route, each server is the other's client.
        both = [ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]
        extensions.append((x509.ExtendedKeyUsage(both), False))
        extensions.append((x509.SubjectAlternativeName(sorted(names, key=str)), False))
    for extension, is_critical in extensions:
        draft = draft.add_extension(extension, is_critical)
    return draft.sign(signer, hashes.SHA256()).public_bytes(_PEM) + _key_text(key)


def _read_pair(path: Path) -> _Pair:
    certificate = _certificates(path)[0]
    try:
        key = serialization.load_pem_private_key(path.read_bytes(), None)
    except (ValueError, TypeError):
        key = None
    if not isinstance(key, ec.EllipticCurvePrivateKey):
        raise PoolError(f"{path} is damaged: it has lost its key; restore it from a backup")
    return _Pair(certificate, key)


def _certificates(path: Path) -> list[x509.Certificate]:
    with explained(f"read {path}", "name a file that you can read"):
        text = path.read_bytes()
    try:
        return x509.load_pem_x509_certificates(text)
    except ValueError:
        raise PoolError(
            f"{path} holds no certificate; it needs the PEM form, with 'BEGIN CERTIFICATE'"
        ) from None


def _key_text(key: ec.EllipticCurvePrivateKey) -> bytes:
    return key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())


def _name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host.lower())


def _names(certificate: x509.Certificate) -> set[x509.GeneralName]:
    try:
        names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    except x509.ExtensionNotFound:
        return set()
    return {_name(n.value) if isinstance(n, x509.DNSName) else n for n in names}


def _now() -> datetime.datetime:
    return datetime.datetime.now(datetime.UTC)
