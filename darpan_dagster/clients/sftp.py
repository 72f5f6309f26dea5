"""An SFTP server whose host key is pinned."""

import base64
import io
import logging
import posixpath
import re
import socket
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice, pairwise
from threading import Timer
from typing import Any

import paramiko

from darpan_dagster.clients.errors import ConnectionLost, ConnectionRefused
from darpan_dagster.clients.files import Entry, Files

TIMEOUT = 20
_WINDOW = 32 << 20
_READS_AT_ONCE = 96

logging.getLogger("paramiko").setLevel(logging.CRITICAL)  # it logs a traceback for each failure that it also raises


@dataclass(frozen=True, repr=False)
class SftpLogin:
    host: str
    port: int
    user: str
    host_key: str
    root: str
    password: str | None = None
    private_key: str | None = None
    passphrase: str | None = None


@contextmanager
def connect(login: SftpLogin) -> Iterator[Files]:
    pinned = public_key(login.host_key)
    key = private_key(login.private_key, login.passphrase) if login.private_key else None
    try:
        channel = socket.create_connection((login.host, login.port), TIMEOUT)
        channel.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with paramiko.Transport(channel, default_window_size=_WINDOW, default_max_packet_size=1 << 18) as transport:
            yield _signed_in(transport, login, pinned, key)
    except paramiko.AuthenticationException as error:
        kind = ConnectionLost if "timeout" in str(error) or "shut down" in str(error) else ConnectionRefused
        raise kind("the server did not accept the user's password or key.") from None
    except (
        paramiko.SSHException,
        paramiko.SFTPError,
        EOFError,
        TimeoutError,
        ConnectionError,
        socket.gaierror,
    ) as error:
        if "host key" in str(error):
            raise ConnectionRefused(
                "the server's host key is not the pinned `host_key`, so nothing was sent."
            ) from None
        raise ConnectionLost(f"the server cannot be reached: {str(error) or 'no answer'}.") from None


def public_key(line: str) -> paramiko.PKey:
    """Read `ssh-ed25519 AAAA...`, with or without a host before it."""
    words = line.split()
    for kind, text in pairwise(words):
        with suppress(ValueError, paramiko.SSHException, paramiko.pkey.UnknownKeyType):
            return paramiko.PKey.from_type_string(kind, base64.b64decode(text))
    raise ConnectionRefused("`host_key` must be a public key as ssh-keyscan prints it: ssh-ed25519 AAAA...")


def private_key(text: str, passphrase: str | None) -> paramiko.PKey:
    for kind in (paramiko.Ed25519Key, paramiko.ECDSAKey, paramiko.RSAKey):
        with suppress(ValueError, IndexError, paramiko.SSHException):
            return kind.from_private_key(io.StringIO(text), passphrase)
    raise ConnectionRefused("the private key cannot be read. Check it, and its passphrase.")


def _signed_in(
    transport: paramiko.Transport, login: SftpLogin, pinned: paramiko.PKey, key: paramiko.PKey | None
) -> Files:
    options = transport.get_security_options()
    options.ciphers = sorted(options.ciphers, key=lambda name: "gcm" not in name)  # the fastest first
    watchdog = Timer(TIMEOUT, transport.close)  # some steps have no timeout of their own
    watchdog.daemon = True
    watchdog.start()
    try:
        transport.connect(pinned, login.user, login.password, key)
        client: Any = transport.open_sftp_client()
    finally:
        watchdog.cancel()
    client.get_channel().settimeout(TIMEOUT)
    return _Sftp(client, login.root, _read_size(transport.remote_version))


def _read_size(banner: str) -> int:
    """Every server takes reads of 32 KB. Those that OpenSSH takes since 8.7 are ten times as fast."""
    version = re.search(r"OpenSSH_([0-9]+)\.([0-9]+)", banner)
    return 255 << 10 if version and (int(version[1]), int(version[2])) >= (8, 7) else 32 << 10


class _Sftp(Files):
    def __init__(self, client: paramiko.SFTPClient, root: str, read_size: int) -> None:
        self._client, self._read_size = client, read_size
        self.root = self._real(root)
        self._stat(self.root)

    def _real(self, path: str) -> str:
        return self._client.normalize(path)

    def _entries(self, folder: str) -> Iterator[Entry]:
        for found in self._client.listdir_attr(folder):
            with suppress(FileNotFoundError):
                link = stat.S_ISLNK(found.st_mode or 0)
                yield (self._stat(posixpath.join(folder, found.filename)) if link else _entry(found.filename, found))

    def _stat(self, path: str) -> Entry:
        return _entry(posixpath.basename(path), self._client.stat(path))

    def _download(self, path: str, write: Callable[[bytes], object]) -> None:
        with self._client.open(path, "rb") as file:
            size, step = file.stat().st_size or 0, self._read_size
            file.MAX_REQUEST_SIZE = step
            reads = ((at, min(step, size - at)) for at in range(0, size, step))
            # Prefetching the whole file would hold all of it whenever the disk is the slower.
            while some := list(islice(reads, _READS_AT_ONCE)):
                for chunk in file.readv(some):
                    write(chunk)

    def _create(self, path: str) -> Any:
        file = self._client.open(path, "wbx", bufsize=1 << 15)
        file.set_pipelined()
        return file

    def _mkdir(self, path: str) -> None:
        self._client.mkdir(path)

    def _remove(self, path: str) -> None:
        self._client.remove(path)

    def _rename(self, source: str, target: str) -> None:
        self._client.rename(source, target)


def _entry(name: str, found: paramiko.SFTPAttributes) -> Entry:
    return Entry(name, found.st_size or 0, found.st_mtime or 0, stat.S_ISDIR(found.st_mode or 0))
