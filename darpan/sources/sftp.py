"""An SFTP server whose host key is pinned."""

import logging
import posixpath
import re
import socket
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from threading import Timer
from typing import IO, Any

import paramiko

from darpan.sources.errors import ConnectionLost, ConnectionRefused, SignInRefused
from darpan.sources.files import Entry, Files
from darpan.sources.ssh_keys import private_key, public_keys

TIMEOUT = 20
_WINDOW = 32 << 20
_READS_AT_ONCE = 96
_WRITE_SIZE = 1 << 15
_OUTDATED = "the server offers only outdated algorithms, such as SHA-1 (ssh-rsa), which Darpan does not use"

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
    pinned = public_keys(login.host_key)
    key = private_key(login.private_key, login.passphrase) if login.private_key else None
    try:
        channel = socket.create_connection((login.host, login.port), TIMEOUT)
        channel.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with paramiko.Transport(channel, default_window_size=_WINDOW, default_max_packet_size=1 << 18) as transport:
            yield _signed_in(transport, login, pinned, key)
    except paramiko.AuthenticationException as error:
        if "timeout" in str(error) or "shut down" in str(error):
            raise ConnectionLost("the server did not answer the sign-in.") from None
        if "pubkey algorithm" in str(error):
            raise ConnectionRefused(f"{_OUTDATED}, for an RSA key. Sign in with another kind of key.") from None
        raise SignInRefused("the server did not accept the user's password or key.") from None
    except paramiko.ssh_exception.IncompatiblePeer as error:
        raise ConnectionRefused(f"{_OUTDATED}. Ask its owner to update it. {error}.") from None
    except (
        paramiko.SSHException,
        paramiko.SFTPError,
        EOFError,
        TimeoutError,
        ConnectionError,
        socket.gaierror,
    ) as error:
        raise ConnectionLost(f"the server cannot be reached: {str(error) or 'no answer'}.") from None


def _signed_in(
    transport: paramiko.Transport, login: SftpLogin, pinned: list[paramiko.PKey], key: paramiko.PKey | None
) -> Files:
    options = transport.get_security_options()
    options.ciphers = sorted(options.ciphers, key=lambda name: "gcm" not in name)  # the fastest first
    # The other kinds are offered too, to tell a server with another key from one that is outdated.
    kinds = {each.get_name() for each in pinned}
    options.key_types = sorted(options.key_types, key=lambda name: re.sub("^rsa-.*", "ssh-rsa", name) not in kinds)
    watchdog = Timer(TIMEOUT, transport.close)  # some steps have no timeout of their own
    watchdog.daemon = True
    watchdog.start()
    try:
        transport.start_client()
        if (shown := transport.get_remote_server_key()).asbytes() not in {each.asbytes() for each in pinned}:
            raise ConnectionRefused(
                f"the server's host key ({shown.get_name()} {shown.fingerprint}) is not a pinned `host_key`,"
                " so nothing was sent."
            )
        if key:
            transport.auth_publickey(login.user, key)
        else:
            transport.auth_password(login.user, login.password or "")
        client: Any = _Client.from_transport(transport)
    finally:
        watchdog.cancel()
    client.get_channel().settimeout(TIMEOUT)
    return _Sftp(client, login.root, _read_size(transport.remote_version))


def _read_size(banner: str) -> int:
    """Every server takes reads of 32 KB. Those that OpenSSH takes since 8.7 are ten times as fast."""
    version = re.search(r"OpenSSH_([0-9]+)\.([0-9]+)", banner)
    return 255 << 10 if version and (int(version[1]), int(version[2])) >= (8, 7) else 32 << 10


class _Client(paramiko.SFTPClient):
    """paramiko takes every name for UTF-8, and has no setting for it. This keeps other bytes as `os` does."""

    def _adjust_cwd(self, path: str) -> bytes:
        return path.encode("utf-8", "surrogateescape")

    def _request(self, *request: Any) -> Any:
        kind, reply = super()._request(*request)  # type: ignore[misc]
        reply.get_text = lambda: reply.get_string().decode("utf-8", "surrogateescape")
        return kind, reply


class _Sftp(Files):
    def __init__(self, client: paramiko.SFTPClient, root: str, read_size: int) -> None:
        self._client, self._read_size = client, read_size
        try:
            self.root = self._real(root)
            self._stat(self.root)
        except FileNotFoundError:
            raise ConnectionRefused("its `root` folder is not there.") from None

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

    def _upload(self, source: IO[bytes], size: int, path: str) -> None:
        with self._client.open(path, "wbx", bufsize=0) as file:
            while chunk := source.read(_WRITE_SIZE):
                # Closing would drop the errors of pipelined writes. A last plain write waits for them all.
                file.set_pipelined(source.tell() < size)
                file.write(chunk)

    def _mkdir(self, path: str) -> None:
        self._client.mkdir(path)

    def _remove(self, path: str) -> None:
        self._client.remove(path)

    def _rename(self, source: str, target: str) -> None:
        self._client.rename(source, target)


def _entry(name: str, found: paramiko.SFTPAttributes) -> Entry:
    return Entry(name, found.st_size or 0, found.st_mtime or 0, stat.S_ISDIR(found.st_mode or 0))
