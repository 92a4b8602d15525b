"""`streamnb serve` as a child process."""

import contextlib
import http.client
import json
import re

import pytest

from tests.kafka.processes import TIMEOUT, WorkerProcess


class Server(WorkerProcess):
    def __init__(self, arguments, log_path, env=None, **options):
        free = [] if "--http" in arguments else ["--http", "127.0.0.1:0"]
        arguments = [*free, "--log-format=text", *arguments]
        super().__init__(arguments, log_path, env, "serve", **options)

    @property
    def http_port(self):
        return int(re.search(r"console at http://\S+:(\d+)/", self.log)[1])

    @property
    def spamd_port(self):
        return int(re.search(r"spamd at \S+:(\d+)", self.log)[1])

    @property
    def url(self):
        return f"http://127.0.0.1:{self.http_port}"

    def connect(self):
        return contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.http_port, TIMEOUT))

    def request(self, method, path, body=None, headers=None):
        """The status and the answer. A list or a dict is sent as JSON."""
        with self.connect() as connection:
            return exchange(connection, method, path, body, headers)

    def get(self, path):
        return self._succeed("GET", path)

    def post(self, path, body):
        return self._succeed("POST", path, body)

    def patch(self, path, body):
        return self._succeed("PATCH", path, body)

    def _succeed(self, *request):
        status, answer = self.request(*request)
        assert status == 200, answer
        return answer

    def _get(self, path):
        status, answer = self.request("GET", path)
        return status, answer.decode()


def exchange(connection, method, path, body=None, headers=None):
    body = json.dumps(body).encode() if isinstance(body, list | dict) else body
    connection.request(method, path, body, headers or {})
    response = connection.getresponse()
    content = response.read()
    is_json = content and response.getheader("content-type") == "application/json"
    return response.status, json.loads(content) if is_json else content


@pytest.fixture
def serve(tmp_path):
    """Starts a server on free ports, by default on tmp_path's streamnb.db, and waits for it."""
    servers = []

    def start(*flags, env=None, ready=True, **options):
        store = [] if {"--store", "--name"} & set(flags) else ["--store", tmp_path / "streamnb.db"]
        log_path = tmp_path / f"server-{len(servers)}.log"
        servers.append(Server([*store, *flags], log_path, env, **options))
        return servers[-1].wait_until_ready() if ready else servers[-1]

    yield start
    for server in servers:
        server.kill()
        print(f"--- {server.log_path.name}\n{server.log}")
