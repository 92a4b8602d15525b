"""The listener in this process, with small limits, and a store that the test controls."""

import asyncio
import contextlib
import socket
import stat
import types
import zlib

import pytest
import uvloop

from streamnb import MultinomialNB
from streamnb.consumers.errors import Unavailable, UserError
from streamnb.consumers.server import limits, spamd
from streamnb.consumers.server.spamd.connection import Clients
from streamnb.consumers.server.spamd.listener import _networks
from streamnb.consumers.server.spamd.request import Rejected, Request
from streamnb.consumers.serving.model import ServedModel
from streamnb.consumers.serving.processor import Processor
from streamnb.consumers.serving.spec import ModelSpec
from tests.kafka.processes import TIMEOUT
from tests.server.mail import SPAM, request, telling

PING, PONG = b"PING SPAMC/1.5\r\n\r\n", b"SPAMD/1.5 0 PONG\r\n"
ZLIB = "Compress: zlib\r\n"


class Budget:
    def __init__(self, size=1 << 30):
        self.size, self.held, self.peak = size, 0, 0

    def take(self, n):
        if self.held + n > self.size:
            raise limits.Busy("too much at once")
        self.held += n
        self.peak = max(self.peak, self.held)

    def give_back(self, n):
        self.held -= n


class Service:
    def __init__(self):
        self.served, self.buffers = ServedModel.build(ModelSpec()), Budget()
        self.labels, self.durable, self.fault = [], asyncio.Event(), None
        self.window = types.SimpleNamespace(is_open=False)

    def predict(self, messages, *, explain=0, interface):
        return Processor(self.served, explain=explain).predict(messages)

    async def learn(self, messages, *, interface):
        if self.fault:
            raise self.fault
        self.labels += [message.label for message in messages]
        await self.durable.wait()


class Rig:
    def __init__(self, path):
        self.service, self.path, self._writers = Service(), path, []

    def listening(self):
        return spamd.listening(self.service, str(self.path), [])

    async def open(self, data):
        reader, writer = await asyncio.open_unix_connection(self.path)
        self._writers.append(writer)
        writer.write(data)
        return reader, writer

    async def exchange(self, data):
        """The answer, which must come without the client closing its half."""
        reader, writer = await self.open(data)
        with contextlib.closing(writer):
            return await reader.read()

    async def until(self, condition):
        while not condition():
            await asyncio.sleep(0.001)

    def run(self, scenario, listening=True):
        async def main():
            async with asyncio.timeout(TIMEOUT):
                async with self.listening() if listening else contextlib.nullcontext():
                    result = await scenario()
                for writer in self._writers:
                    writer.close()
                await self.until(lambda: self.service.buffers.held == 0)
            return result

        return uvloop.run(main())

    def answer(self, data):
        return self.run(lambda: self.exchange(data))


@pytest.fixture
def rig(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # a socket's path must be short
    monkeypatch.setattr(limits, "MAX_BODY_BYTES", 4_000_000)
    return Rig("./spamd.sock")


def code(answer):
    """Of a refusal. After an empty line spamc would take it for a success."""
    assert answer.count(b"\n") == 1
    return answer.split()[2].decode()


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (b"POST / HTTP/1.1\r\nHost: a\r\n\r\n" + telling(SPAM, "spam"), "EX_PROTOCOL"),
        (b"TELL /%20SPAMC/1.5 HTTP/1.1\r\nMessage-class: spam\r\nSet: local\r\n", "EX_PROTOCOL"),
        (b"CHECK" * 2000, "EX_PROTOCOL"),
        (request("CHECK", SPAM, "User: a\r\n" * 1000), "EX_PROTOCOL"),
        (request("CHECK", SPAM, "no colon\r\n"), "EX_PROTOCOL"),
        (b"CHECK SPAMC/1.5\r\nContent-length: -1\r\n\r\n", "EX_PROTOCOL"),
        (b"CHECK SPAMC/1.5\r\nContent-length: \xb2\r\n\r\n", "EX_PROTOCOL"),
        (b"CHECK SPAMC/1.5\r\nContent-length: 4000001\r\n\r\n", "EX_DATAERR"),
        (b"CHECK SPAMC/1.5\r\n\r\n" + bytes(4_000_001), "EX_DATAERR"),
        (request("CHECK", zlib.compress(bytes(20_000_000)), ZLIB), "EX_DATAERR"),
        (request("CHECK", SPAM, ZLIB), "EX_DATAERR"),
        (request("CHECK", zlib.compress(SPAM)[:-9], ZLIB), "EX_PROTOCOL"),
        (request("CHECK", SPAM, "Compress: zstd\r\n"), "EX_PROTOCOL"),
        (telling(SPAM, "forget"), "EX_PROTOCOL"),
        (request("TELL", SPAM, "Set: local\r\n"), "EX_PROTOCOL"),
        (request("TELL", SPAM, "Set: local\r\nRemove: local\r\n"), "EX_PROTOCOL"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_requests_are_refused_at_once(rig, caplog, data, expected):
    assert code(rig.answer(data)) == expected
    assert not rig.service.labels
    assert rig.service.buffers.peak <= 4_000_000
    assert expected in caplog.text and "prize" not in caplog.text


def test_a_label_that_is_cut_short_teaches_nothing(rig):
    async def scenario():
        reader, writer = await rig.open(telling(SPAM, "spam")[:-1])
        writer.write_eof()
        return await reader.read()

    assert code(rig.run(scenario)) == "EX_PROTOCOL"
    assert not rig.service.labels


@pytest.mark.parametrize("compressed", [False, True])
def test_a_request_may_arrive_in_any_pieces(compressed):
    mail = SPAM * 20
    data = request("CHECK", zlib.compress(mail), ZLIB) if compressed else request("CHECK", mail)
    reading = Request(Budget())
    whole = [reading.feed(data[i : i + 1]) for i in range(len(data))]
    assert whole.index(True) == len(data) - 1
    assert reading.take_mail() == mail


def test_memory_is_taken_as_bytes_arrive_and_refused_past_the_budget(rig):
    buffers = rig.service.buffers = Budget(1000)

    async def scenario():
        _, slow = await rig.open(b"CHECK SPAMC/1.5\r\nContent-length: 999999\r\n\r\n" + bytes(900))
        await rig.until(lambda: buffers.held == 900)
        assert code(await rig.exchange(request("CHECK", SPAM))) == "EX_TEMPFAIL"
        slow.close()
        await rig.until(lambda: buffers.held == 0)
        assert b"EX_OK" in await rig.exchange(request("CHECK", SPAM))

    rig.run(scenario)


def test_connections_are_limited(rig, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CONNECTIONS", 2)

    async def scenario():
        (reader, writer), _ = await rig.open(b""), await rig.open(b"")
        assert code(await rig.exchange(b"")) == "EX_TEMPFAIL"
        writer.write(PING)
        assert await reader.read() == PONG
        assert await rig.exchange(PING) == PONG

    rig.run(scenario)


def test_a_slow_writer_is_refused(rig, monkeypatch):
    monkeypatch.setattr(limits, "REQUEST_SECONDS", 0.05)
    assert code(rig.answer(request("CHECK", SPAM)[:-1])) == "EX_TIMEOUT"


def test_a_slow_reader_is_dropped(rig, monkeypatch):
    buffers = rig.service.buffers

    async def scenario():
        reader, writer = await rig.open(request("PROCESS", bytes(3_000_000))[:-1])
        await rig.until(lambda: buffers.held == 2_999_999)
        monkeypatch.setattr(limits, "REQUEST_SECONDS", 0.05)
        writer.write(b"!")
        await rig.until(lambda: buffers.held == 0)
        return await reader.read()

    answer = rig.run(scenario)
    assert answer.startswith(b"SPAMD/1.1 0 EX_OK") and not answer.endswith(b"!")


def test_stopping_finishes_the_labels_under_way(rig):
    async def scenario():
        async with rig.listening():
            idle, _ = await rig.open(b"CHECK ")
            waiting, writer = await rig.open(telling(SPAM, "spam"))
            writer.write_eof()
            _, gone = await rig.open(telling(SPAM, "ham"))
            await rig.until(lambda: len(rig.service.labels) == 2)
            gone.transport.abort()
            asyncio.get_running_loop().call_later(0.05, rig.service.durable.set)
        assert rig.service.durable.is_set()
        assert b"DidSet: local" in await waiting.read()
        assert await idle.read() == b""

    rig.run(scenario, listening=False)


def test_stopping_does_not_wait_for_ever(rig, monkeypatch):
    async def scenario():
        async with rig.listening():
            waiting, _ = await rig.open(telling(SPAM, "spam"))
            await rig.until(lambda: rig.service.labels)
            monkeypatch.setattr(limits, "REQUEST_SECONDS", 0.05)
        assert await waiting.read() == b""
        rig.service.durable.set()

    rig.run(scenario, listening=False)


@pytest.mark.parametrize(
    ("fault", "expected"),
    [(Unavailable("the disk\nis full"), "EX_TEMPFAIL"), (KeyError(), "EX_SOFTWARE")],
)
def test_a_label_that_was_not_stored_is_not_acknowledged(rig, fault, expected):
    rig.service.fault = fault
    assert code(rig.answer(telling(SPAM, "spam"))) == expected


def test_it_needs_a_model_with_verdicts(rig):
    async def scenario():
        rig.service.served = types.SimpleNamespace(model=MultinomialNB())
        for data in (request("CHECK", SPAM), telling(SPAM, "spam")):
            assert code(await rig.exchange(data)) == "EX_UNAVAILABLE"

    rig.run(scenario)
    with pytest.raises(UserError, match="needs the spam filter"):
        rig.answer(PING)


def test_a_stale_socket_is_replaced_but_no_live_one_and_no_file(rig, tmp_path):
    path = tmp_path / rig.path
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(rig.path)

    async def scenario():
        assert stat.S_IMODE(path.stat().st_mode) == 0o660
        with pytest.raises(UserError, match="in use"):
            await rig.listening().__aenter__()
        return await rig.exchange(PING)

    assert rig.run(scenario) == PONG
    assert not path.exists()
    path.write_text("precious")
    with pytest.raises(UserError, match="cannot listen"):
        rig.answer(PING)
    assert path.read_text() == "precious"


def test_a_port_that_is_taken(rig):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        rig.path = f"127.0.0.1:{taken.getsockname()[1]}"
        with pytest.raises(UserError, match=f"cannot listen at {rig.path}"):
            rig.answer(PING)


@pytest.mark.parametrize(
    ("address", "allowed", "error"),
    [
        ("0.0.0.0:783", [], "--spamd-allow"),
        ("[::]:783", [], "--spamd-allow"),
        ("0.0.0.0:783", ["192.0.2.0/33"], "192.0.2.0/33"),
        ("/run/spamd.sock", ["192.0.2.0/24"], "Unix socket"),
    ],
)
def test_unsafe_options_are_refused(address, allowed, error):
    with pytest.raises(UserError, match=error):
        spamd.check(address, allowed)


def test_only_this_host_and_the_named_networks_are_admitted():
    allowed = ["192.0.2.7/24", "2001:db8::/32"]
    spamd.check("0.0.0.0:783", allowed)
    clients = Clients(None, _networks(allowed))
    for host in ("127.0.0.1", "::1", "192.0.2.200", "2001:db8::1"):
        clients.admit(host, asyncio.Transport({"peername": (host, 1)}))
    for host in ("192.0.3.1", "2001:db9::1", "fe80::1%eth0"):
        with pytest.raises(Rejected, match="no network"):
            clients.admit(host, asyncio.Transport({"peername": (host, 1)}))
    assert len(clients.connections) == 4
