"""Reading X.509 certificates."""

from __future__ import annotations

import datetime

from cryptography import x509
from cryptography.hazmat.primitives import hashes

from ...module_utils._base.errors import StowageError


def _load(pem: str | bytes) -> x509.Certificate:
    try:
        return x509.load_pem_x509_certificate(pem.encode() if isinstance(pem, str) else pem)
    except ValueError as error:
        raise StowageError(f"A certificate cannot be read: {error}") from error


def fingerprint(pem: str | bytes) -> str:
    return _load(pem).fingerprint(hashes.SHA256()).hex()


def common_name(pem: str) -> str:
    return "".join(str(name.value) for name in _load(pem).subject.get_attributes_for_oid(x509.NameOID.COMMON_NAME))


def expiry(pem: str) -> datetime.datetime:
    return _load(pem).not_valid_after_utc
