"""Raw mail judged in a CPU second by the server, beside rspamd with only its Bayes classifier.

Both learn one half of a corpus and judge the other, in turns. Four clients ask at once.
"""

import collections
import contextlib
import http.client
import json
import select
import socket
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from benchmarks.harness import Row, corpus_rows
from benchmarks.serve_rig import cpu_seconds, start
from tests.kafka.broker import free_ports

CLIENTS, ROUNDS = 4, 3
# Below this a server is not doing the work that is being timed.
LEAST_ACCURACY = 0.85

# Debian's options and classifier, with no rules, no plug-ins and no line logged for a message.
RSPAMD_CONF = """
options {
  .include "$CONFDIR/options.inc"
  .include(priority=10) "$DBDIR/options.inc"
}
logging { type = "console"; level = "error"; }
actions { reject = 15; add_header = 0.01; }
group "statistics" {
  .include "$CONFDIR/scores.d/statistics_group.conf"
}
redis { servers = "127.0.0.1:%(redis)d"; timeout = 30s; }
.include "$CONFDIR/statistic.conf"
worker "normal" { bind_socket = "127.0.0.1:%(scanner)d"; count = 1; }
worker "controller" { bind_socket = "127.0.0.1:%(controller)d"; secure_ip = "127.0.0.1"; }
"""
RSPAMD_OPTIONS = """
filters = "";
explicit_modules = [];
disable_monitoring = true;
dns { nameserver = ["127.0.0.1:%d"]; }
"""


class Contender(NamedTuple):
    processes: list[psutil.Process]
    is_spam: Callable[[bytes], bool]


class Http(threading.local):
    """A connection for each client, kept open if the server allows it."""

    def __init__(self, port: int) -> None:
        self._connection = http.client.HTTPConnection("127.0.0.1", port)

    def post(self, path: str, mail: bytes) -> tuple[int, Any]:
        headers = {"Content-Type": "message/rfc822", "Connection": "keep-alive"}
        self._connection.request("POST", path, mail, headers)
        response = self._connection.getresponse()
        return response.status, json.loads(response.read() or "{}")


def spamd(port: int, command: str, mail: bytes, headers: str = "") -> bytes:
    """As spamc asks: on a connection of its own."""
    head = f"{command} SPAMC/1.5\r\n{headers}Content-length: {len(mail)}\r\n\r\n"
    with socket.create_connection(("127.0.0.1", port)) as client:
        client.sendall(head.encode() + mail)
        client.shutdown(socket.SHUT_WR)
        answer = b"".join(iter(lambda: client.recv(1 << 16), b""))
    if not answer.startswith(b"SPAMD/1.1 0 "):
        raise SystemExit(f"{command} failed: {answer[:200]!r}")
    return answer


def streamnb(
    stack: contextlib.ExitStack, folder: Path, lesson: list[tuple[bytes, str]]
) -> dict[str, Contender]:
    web, port = free_ports(2)
    options = ["--store", folder / "mail.db", "--http", f"127.0.0.1:{web}"]
    command = [sys.executable, "-m", "streamnb.consumers", "serve", *options]
    server = start(stack, [web, port], *command, "--spamd", f"127.0.0.1:{port}")
    for mail, label in lesson:
        spamd(port, "TELL", mail, f"Message-class: {label}\r\nSet: local\r\n")
    client = Http(web)
    ways: dict[str, Callable[[bytes], bool]] = {
        "spamd's CHECK": lambda mail: b"\nSpam: True" in spamd(port, "CHECK", mail),
        "spamd's PROCESS": lambda mail: b"\nSpam: True" in spamd(port, "PROCESS", mail)[:99],
        "HTTP": lambda mail: client.post("/predict", mail)[1]["verdict"] == "spam",
    }
    return {way: Contender([server, *server.children(True)], ask) for way, ask in ways.items()}


def rspamd(
    stack: contextlib.ExitStack, folder: Path, lesson: list[tuple[bytes, str]], dns_port: int
) -> Contender:
    ports = dict(zip(("redis", "scanner", "controller"), free_ports(3), strict=True))
    (folder / "rspamd.conf").write_text(RSPAMD_CONF % ports)
    (folder / "options.inc").write_text(RSPAMD_OPTIONS % dns_port)
    options = ["--bind", "127.0.0.1", "--port", ports["redis"], "--save", "", "--dir", folder]
    redis = start(stack, [ports["redis"]], "redis-server", *options)
    places = [f"--var={name}={folder}" for name in ("DBDIR", "RUNDIR", "LOCAL_CONFDIR")]
    options = ["--no-fork", "--insecure", "--config", folder / "rspamd.conf", *places]
    main = start(stack, [ports["scanner"], ports["controller"]], "rspamd", *options)
    controller, scanner = Http(ports["controller"]), Http(ports["scanner"])
    for mail, label in lesson:
        controller.post(f"/learn{label}", mail)  # it declines repeats and very short mail
    return Contender(
        [redis, main, *main.children(True)],
        lambda mail: "BAYES_SPAM" in scanner.post("/checkv2", mail)[1]["symbols"],
    )


def rates(contenders: dict[str, Contender], exam: list[tuple[bytes, str]]) -> dict[str, float]:
    """Requests a CPU second. Taking turns spreads any disturbance over all of them."""
    spent: dict[str, float] = collections.defaultdict(float)
    with ThreadPoolExecutor(CLIENTS) as clients:
        for turn in range(ROUNDS):
            mails, labels = zip(*exam[turn::ROUNDS], strict=True)
            for name, (processes, is_spam) in contenders.items():
                before = cpu_seconds(processes)
                answers = list(clients.map(is_spam, mails))
                spent[name] += cpu_seconds(processes) - before
                right = sum(a == (y == "spam") for a, y in zip(answers, labels, strict=True))
                if right < LEAST_ACCURACY * len(mails):
                    raise SystemExit(f"{name} judged only {right} of {len(mails)} mails rightly")
    return {name: len(exam) / seconds for name, seconds in spent.items()}


def run() -> Iterator[Row]:
    mails = [(row["email"].encode("latin-1"), row["label"]) for row in corpus_rows("spamassassin")]
    lesson, exam = mails[::2], mails[1::2]
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        dns = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        dns.bind(("127.0.0.1", 0))
        peer = rspamd(stack, folder, lesson, dns.getsockname()[1])
        found = rates({"rspamd": peer, **streamnb(stack, folder, lesson)}, exam)
        if select.select([dns], [], [], 0)[0]:
            raise SystemExit("rspamd looked up a name, so it did more than classify")
    theirs = found.pop("rspamd")
    for way, ours in found.items():
        name = f"Raw mail over {way}"
        yield Row(name, ours, "a CPU second", "rspamd with Redis", theirs, 5, higher_is_better=True)
