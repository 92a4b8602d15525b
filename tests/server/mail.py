"""Mails, and clients of spamd: the real spamc, and one that sends any bytes."""

import re
import shutil
import socket
import subprocess
from typing import NamedTuple

import pytest

from tests.kafka.processes import TIMEOUT
from tests.spam.samples import NOTE, PITCH, stream


def letter(body, headers="Subject: Hello\n"):
    return f"From: sam@example.org\n{headers}\n{body}\n".encode()


SPAM, HAM = letter(PITCH), letter(NOTE)
LESSON = [(letter(text), label) for text, label in dict(stream(60)).items()]


def require(*programs):
    if missing := [name for name in programs if not shutil.which(name)]:
        pytest.skip(f"{', '.join(missing)} not on PATH: .ci/run names Debian's packages")


def spamc(where, mail, *flags):
    """(exit status, output). It does not fall back to passing the mail through."""
    require("spamc")
    to = ["-d", "127.0.0.1", "-p", where] if isinstance(where, int) else ["-U", where]
    command = ["spamc", "-F", "/dev/null", "-x", *map(str, to), *flags]
    done = subprocess.run(command, input=mail, capture_output=True, timeout=TIMEOUT)
    return done.returncode, done.stdout


def connect(port):
    return socket.create_connection(("127.0.0.1", port), TIMEOUT)


def read_all(client):
    return b"".join(iter(lambda: client.recv(1 << 16), b""))


def exchange(port, data):
    with connect(port) as client:
        client.sendall(data)
        client.shutdown(socket.SHUT_WR)
        return read_all(client)


def request(command, mail, headers="", version="1.5"):
    head = f"{command} SPAMC/{version}\r\n{headers}Content-length: {len(mail)}\r\n\r\n"
    return head.encode() + mail


def telling(mail, label):
    return request("TELL", mail, f"Message-class: {label}\r\nSet: local\r\n")


def teach(port, lesson=LESSON):
    for mail, label in lesson:
        assert exchange(port, telling(mail, label)).endswith(b"\r\nDidSet: local\r\n\r\n")


class Answer(NamedTuple):
    is_spam: bool
    score: float
    content: bytes

    @property
    def probability(self):
        return float(re.search(rb"probability=(\S+)", self.content)[1])


def ask(port, command, mail):
    head, _, content = exchange(port, request(command, mail)).partition(b"\r\n\r\n")
    found = re.search(rb"\r\nSpam: (True|False) ; (-?\d+\.\d) / 5\.0$", head)
    assert found, head
    return Answer(found[1] == b"True", float(found[2]), content)
