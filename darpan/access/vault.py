"""Encrypt the credentials and webhooks that the store holds."""

import base64
import hashlib
import secrets
from functools import cache

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from sqlalchemy import select

from darpan.app import App
from darpan.errors import Refused
from darpan.store.alerts import ChatSpace
from darpan.store.automations import Connection
from darpan.store.private import write_secret
from darpan_spark.errors import DarpanError

MIN_KEY_LENGTH = 16


class WrongKey(DarpanError):
    """A secret was stored under a key that is not at hand."""


class Vault:
    """Keys are separated by commas. The first encrypts, and any decrypts."""

    def __init__(self, app: App) -> None:
        self._app = app
        self._file = app.settings.home / "secret.key"

    def seal(self, secret: str) -> str:
        return self._cipher().encrypt(secret.encode()).decode()

    def open(self, sealed: str) -> str:
        try:
            return self._cipher().decrypt(sealed).decode()
        except InvalidToken:
            raise WrongKey("a stored secret cannot be decrypted. Restore DARPAN_SECRET_KEY or secret.key.") from None

    def rotate(self) -> int:
        """Encrypt every secret afresh: under the first `DARPAN_SECRET_KEY`, or else under a new key file."""
        with self._app.lock("rotation"):
            own_key = not self._app.settings.secret_key
            if own_key:  # the old key stays until nothing needs it, so a crash here loses nothing
                write_secret(self._file, f"{secrets.token_urlsafe(32)},{self._keys()}")
            with self._app.db.write() as session:
                holders: list[Connection | ChatSpace] = [
                    *session.scalars(select(Connection)),
                    *session.scalars(select(ChatSpace).where(ChatSpace.secret.is_not(None))),
                ]
                for holder in holders:
                    holder.secret = self.seal(self.open(holder.secret or ""))
            if own_key:
                write_secret(self._file, self._keys().partition(",")[0])
            return len(holders)

    def _cipher(self) -> MultiFernet:
        return MultiFernet([_fernet(key.strip()) for key in self._keys().split(",")])

    def _keys(self) -> str:
        if given := self._app.settings.secret_key:
            return given.get_secret_value()
        with self._app.lock("key"):
            if not self._file.exists():
                write_secret(self._file, secrets.token_urlsafe(32))
        return self._file.read_text().strip()


@cache
def _fernet(key: str) -> Fernet:
    if len(key) < MIN_KEY_LENGTH:
        raise Refused(f"DARPAN_SECRET_KEY needs at least {MIN_KEY_LENGTH} characters.")
    derived = hashlib.scrypt(key.encode(), salt=b"darpan", n=1 << 14, r=8, p=1, dklen=32)
    return Fernet(base64.urlsafe_b64encode(derived))
