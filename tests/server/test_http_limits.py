"""The limits on clients, made small enough to reach, on a server in the test's own process."""

import asyncio

import pytest
import uvloop

from streamnb.consumers.kafka import WorkerOptions
from streamnb.consumers.monitoring.monitor import Monitor
from streamnb.consumers.server import limits
from streamnb.consumers.server.address import Address
from streamnb.consumers.server.http.server import bind, listening
from streamnb.consumers.server.service import Service
from streamnb.consumers.server.store.backend import StoreBackend

HEAD = b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n"
WHOLE = HEAD % 14 + b'{"text": "hi"}'


@pytest.fixture
def run(tmp_path):
    """Runs a coroutine function, which is given one that connects and sends some bytes."""

    async def main(client):
        monitor, writers = Monitor(), []
        service = Service(StoreBackend(tmp_path / "store.db", WorkerOptions(), monitor), monitor)

        async def send(data):
            reader, writer = await asyncio.open_connection(*address)
            writer.write(data)
            writers.append(writer)
            return reader, writer

        listener = bind(Address("127.0.0.1", 0))
        address = listener.getsockname()
        async with listening(service, listener, None):
            try:
                await asyncio.wait_for(client(send), 20)
            finally:
                for writer in writers:
                    writer.close()
        await service.close()

    return lambda client: uvloop.run(main(client))


async def status_of(connection):
    return int((await connection[0].readline()).split()[1])


@pytest.mark.slow
def test_slow_and_silent_clients_are_dropped(run, monkeypatch):
    monkeypatch.setattr(limits, "REQUEST_SECONDS", 1)

    async def client(send):
        silent, in_head, in_body = [await send(data) for data in (b"", WHOLE[:30], WHOLE[:-1])]
        assert await status_of(await send(WHOLE)) == 200
        assert [await status_of(in_head), await status_of(in_body)] == [408, 408]
        assert await silent[0].read() == b""

    run(client)


def test_a_connection_too_many_is_refused_at_once(run, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CONNECTIONS", 3)

    async def client(send):
        for _ in range(3):
            assert await status_of(await send(WHOLE)) == 200
        assert await status_of(await send(b"")) == 503

    run(client)


def test_bodies_share_a_budget_which_a_client_that_leaves_gives_back(run, monkeypatch):
    monkeypatch.setattr(limits, "_MAX_BUFFERED_BYTES", 150_000)
    large = HEAD % 100_000 + b'{"text": "hi"}'.ljust(100_000)

    async def client(send):
        _, unfinished = await send(large[:-1])
        while (status := await status_of(await send(large))) == 200:
            pass
        assert status == 503
        unfinished.close()
        while await status_of(await send(large)) != 200:
            pass

    run(client)
