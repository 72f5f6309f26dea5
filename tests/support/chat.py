"""A stand-in for Google Chat, reached as an HTTPS proxy on loopback, so that webhooks keep their real form."""

import json
import ssl
import time
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Lock, Thread

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

HOST = "chat.googleapis.com"
SECRET = "Zq7WebhookToken"


def webhook(space):
    return f"https://{HOST}/v1/spaces/{space}/messages?key=k{SECRET}&token=t{SECRET}%3D"


class Chat(ThreadingHTTPServer):
    """Takes one request a second for each space. `statuses` are given out first."""

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.messages, self.requests, self.statuses, self.last, self.lock = [], [], [], {}, Lock()
        pem = _certificate(folder)
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(pem)
        proxy = f"http://127.0.0.1:{self.server_port}"
        self.environment = {"HTTPS_PROXY": proxy, "https_proxy": proxy, "REQUESTS_CA_BUNDLE": str(pem)}
        Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def to(self, space):
        return [text for sent_to, text in self.messages if sent_to == space]

    def take(self, path, body):
        space = path.split("/")[3]
        with self.lock:
            self.requests.append(path)
            status = self.statuses.pop(0) if self.statuses else 200
            if status == 200 and time.monotonic() - self.last.get(space, -1) < 1:
                return 429
            if status == 200:
                self.last[space] = time.monotonic()
                self.messages.append((space, json.loads(body)["text"]))
            return status


class _Handler(BaseHTTPRequestHandler):
    def do_CONNECT(self):
        self.send_response(200 if self.path == f"{HOST}:443" else 403)
        self.end_headers()
        if self.path == f"{HOST}:443":
            with self.server.tls.wrap_socket(self.connection, server_side=True) as tunnel:
                _Handler(tunnel, self.client_address, self.server)

    def do_POST(self):
        self.send_response(self.server.take(self.path, self.rfile.read(int(self.headers["content-length"]))))
        self.send_header("location", webhook("elsewhere"))
        self.send_header("content-length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


def _certificate(folder):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string(f"CN={HOST}")
    start = datetime.now(UTC) - timedelta(1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, start, start + timedelta(3))
    certificate = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName(HOST)]), False).sign(
        key, hashes.SHA256()
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (folder / "chat.pem").write_bytes(private + certificate.public_bytes(pem))
    return folder / "chat.pem"
