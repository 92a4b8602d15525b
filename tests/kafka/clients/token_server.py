"""An OAuth token endpoint on loopback. Its tokens are the unsigned JWTs that Kafka can check."""

import base64
import json
import ssl
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

CLIENT_ID, CLIENT_SECRET = "worker", "client-secret"


def _part(content):
    return base64.urlsafe_b64encode(json.dumps(content).encode()).rstrip(b"=").decode()


TOKEN_START = _part({"alg": "none"})


def make_token(expires_at, user="trusted"):
    return f"{TOKEN_START}.{_part({'sub': user, 'exp': expires_at})}."


class TokenServer(ThreadingHTTPServer):
    def __init__(self, certificate=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = f"http{'s' if certificate else ''}://127.0.0.1:{self.server_port}/token"
        self.lifetime = 3600
        self.is_away = False
        #: The status and body of the next answers, in place of tokens. None hangs up.
        self.script = []
        self.forms = []
        self.expiries = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def answer(self, authorization, form):
        self.forms.append(form)
        login = base64.b64decode(authorization.removeprefix("Basic ")).decode()
        if self.script:
            return self.script.pop(0)
        if self.is_away:
            return 503, {}
        if login != f"{CLIENT_ID}:{CLIENT_SECRET}":
            return 401, {"error": "invalid_client", "error_description": f"{login} is wrong"}
        self.expiries.append(expires_at := time.time() + self.lifetime)
        return 200, {"access_token": make_token(expires_at), "expires_in": self.lifetime}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        if answer := self.server.answer(self.headers["Authorization"], form):
            status, content = answer
            body = json.dumps(content).encode()
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("Location", self.server.url)
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass
