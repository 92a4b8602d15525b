"""Stands in front of the registry, to ask for a login, to speak TLS, or to fail."""

import contextlib
import http.client
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

HANG_UP, SILENCE = "hang up", "silence"


class Proxy(ThreadingHTTPServer):
    def __init__(self, upstream, certificate=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream = urlsplit(upstream)
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.server_port}"
        #: The Authorization header that it wants.
        self.login = None
        #: In place of the registry's answer: a status and a body, HANG_UP or SILENCE.
        self.fault = None
        self.requests = []
        self.closing = threading.Event()
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01]).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        proxy, login = self.server, self.headers["Authorization"]
        fault = proxy.fault
        proxy.requests.append(self.path)
        if fault == SILENCE:
            proxy.closing.wait()
        elif proxy.login and login != proxy.login:
            self._answer(401, f'{{"error_code": 401, "message": "not {login}"}}'.encode())
        elif fault != HANG_UP:
            self._answer(*fault or self._forward(proxy.upstream))

    def _forward(self, upstream):
        with contextlib.closing(http.client.HTTPConnection(upstream.netloc)) as connection:
            connection.request("GET", upstream.path + self.path)
            response = connection.getresponse()
            return response.status, response.read()

    def _answer(self, status, body):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
