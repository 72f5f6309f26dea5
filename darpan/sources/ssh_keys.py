"""Read the keys of an SFTP connection."""

import base64
import io
from contextlib import suppress
from itertools import pairwise

import paramiko
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization

from darpan.sources.errors import ConnectionRefused


def public_keys(text: str) -> list[paramiko.PKey]:
    """Read each `ssh-ed25519 AAAA...`, with or without a host before it."""
    keys = []
    for line in key_lines(text):
        for kind, encoded in pairwise(line.split()):
            with suppress(ValueError, paramiko.SSHException, paramiko.pkey.UnknownKeyType):
                keys.append(paramiko.PKey.from_type_string(kind, base64.b64decode(encoded)))
    if not keys:
        raise ConnectionRefused("`host_key` must be public keys as ssh-keyscan prints them: ssh-ed25519 AAAA...")
    return keys


def key_lines(text: str) -> list[str]:
    return [line for line in map(str.strip, text.splitlines()) if line and not line.startswith("#")]


def private_key(text: str, passphrase: str | None) -> paramiko.PKey:
    with suppress(ValueError, TypeError, UnsupportedAlgorithm):
        if "BEGIN PRIVATE KEY" in text or "BEGIN ENCRYPTED PRIVATE KEY" in text:
            text = _from_pkcs8(text, passphrase if "BEGIN ENCRYPTED" in text else None)
    for kind in (paramiko.Ed25519Key, paramiko.ECDSAKey, paramiko.RSAKey):
        with suppress(ValueError, IndexError, paramiko.SSHException):
            return kind.from_private_key(io.StringIO(text), passphrase)
    raise ConnectionRefused("the private key cannot be read. Check it, and its passphrase.")


def _from_pkcs8(text: str, passphrase: str | None) -> str:
    """paramiko reads an Ed25519 key only in OpenSSH's form, and the others best in their traditional one."""
    key = serialization.load_pem_private_key(text.encode(), passphrase.encode() if passphrase else None)
    forms = serialization.PrivateFormat
    form = forms.OpenSSH if hasattr(key, "private_bytes_raw") else forms.TraditionalOpenSSL
    return key.private_bytes(serialization.Encoding.PEM, form, serialization.NoEncryption()).decode()
