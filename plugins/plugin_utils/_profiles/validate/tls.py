"""Certificates and keys given inline. Nothing here returns or raises any of their content."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from .values import from_base64

if TYPE_CHECKING:
    from cryptography.x509 import Certificate

_PEM = re.compile(r"^-----BEGIN ([A-Z0-9 ]+)-----[ \t\r]*\n([^-]*+)(?<=\n)-----END \1-----[ \t\r]*$", re.M)


def _blocks(data: bytes, label: str) -> Iterator[bytes]:
    for found in _PEM.finditer(data.decode("latin-1")):
        if re.fullmatch(label, found[1]) and (content := from_base64(re.sub(r"[ \t]", "", found[2]))) is not None:
            yield content


def _certificate(der: bytes) -> Certificate | None:
    from cryptography import x509  # Not at the top: it takes longer to load than most files take to check.

    try:
        return x509.load_der_x509_certificate(der)
    except (ValueError, x509.InvalidVersion):
        return None


def holds_certificate(data: bytes) -> bool:
    return any(_certificate(der) for der in _blocks(data, "CERTIFICATE"))


def key_pair_faults(cert_data: bytes, key_data: bytes) -> Iterator[tuple[str, str]]:
    """Each field at fault and why, if these are not a certificate and its key. One may be left to a file."""
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.serialization import load_der_private_key

    certificate = _certificate(next(_blocks(cert_data, "CERTIFICATE"), b""))
    if cert_data and not certificate:
        yield "certData", "must be the base64 of a PEM certificate."
    if not key_data:
        return
    try:
        der = next(_blocks(key_data, "(.* )?PRIVATE KEY"), b"")
        key = load_der_private_key(der, None, unsafe_skip_rsa_key_validation=True)  # it is only compared, never used
        if certificate and key.public_key() != certificate.public_key():
            yield "keyData", "is not the key of the certificate in certData."
    except (ValueError, TypeError, UnsupportedAlgorithm):
        yield "keyData", "must be the base64 of a PEM private key with no passphrase."
