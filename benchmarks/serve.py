"""`streamnb serve` over HTTP: an SMS a request beside FastAPI with river, and its latency."""

import asyncio
import contextlib
import json
import re
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from benchmarks.harness import Row, corpus_rows
from benchmarks.serve_rig import cpu_seconds, start
from tests.kafka.broker import free_ports

ROUNDS = 3
RATE = 1000  # requests a second, of which a tenth are labels

Connection = tuple[asyncio.StreamReader, asyncio.StreamWriter]


def request(path: str, content: Any) -> bytes:
    body = json.dumps(content).encode()
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    return f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body


async def ask(connection: Connection, data: bytes) -> None:
    reader, writer = connection
    writer.write(data)
    head = await reader.readuntil(b"\r\n\r\n")
    if not head.startswith(b"HTTP/1.1 200"):
        raise SystemExit(f"A request failed: {head!r}")
    if length := re.search(rb"content-length: (\d+)", head):
        await reader.readexactly(int(length[1]))
    else:
        while size := int(await reader.readline(), 16):
            await reader.readexactly(size + 2)
        await reader.readline()


async def ask_all(port: int, requests: Sequence[bytes], clients: int = 1) -> None:
    """Each client keeps its connection, and waits for one answer before it asks again."""
    waiting = iter(requests)

    async def client() -> None:
        connection = await asyncio.open_connection("127.0.0.1", port)
        for data in waiting:
            await ask(connection, data)
        connection[1].close()

    await asyncio.gather(*(client() for _ in range(clients)))


async def latencies(port: int, rows: list[dict[str, Any]], seconds: int) -> dict[str, list[float]]:
    """Requests go out on time, however long the earlier ones take."""
    found: dict[str, list[float]] = {"/predict": [], "/learn": []}
    idle: list[Connection] = []

    async def timed(path: str, data: bytes) -> None:
        began = time.perf_counter()
        connection = idle.pop() if idle else await asyncio.open_connection("127.0.0.1", port)
        await ask(connection, data)
        found[path].append(1000 * (time.perf_counter() - began))
        idle.insert(0, connection)

    began = time.perf_counter()
    async with asyncio.TaskGroup() as tasks:
        for number in range(RATE * seconds):
            path = "/predict" if number % 10 else "/learn"
            data = request(path, rows[number % len(rows)] | {"id": f"new{number}"})
            await asyncio.sleep(began + number / RATE - time.perf_counter())
            tasks.create_task(timed(path, data))
    for _, writer in idle:
        writer.close()
    return found


def teach(port: int, rows: list[dict[str, Any]]) -> None:
    parts = [request("/learn", rows[at : at + 500]) for at in range(0, len(rows), 500)]
    asyncio.run(ask_all(port, parts))


@contextlib.contextmanager
def streamnb(lesson: list[dict[str, Any]], *flags: Any) -> Iterator[tuple[psutil.Process, int]]:
    (port,) = free_ports(1)
    with contextlib.ExitStack() as stack:
        store = Path(stack.enter_context(tempfile.TemporaryDirectory()), "store.db")
        command = [sys.executable, "-m", "streamnb.consumers", "serve", "--store", store]
        server = start(stack, [port], *command, "--http", f"127.0.0.1:{port}", *flags)
        teach(port, lesson)
        yield server, port


def rates(sms: list[dict[str, Any]]) -> Iterator[Row]:
    lesson, exam = sms[::2], [request("/predict", {"text": row["text"]}) for row in sms[1::2]]
    with contextlib.ExitStack() as stack:
        (port,) = free_ports(1)
        command = ["-m", "uvicorn", "benchmarks.serve_peer:app", "--no-access-log", "--port", port]
        servers = {"peer": (start(stack, [port], sys.executable, *command), port)}
        teach(port, lesson)
        for kind in "spam", "multinomial":
            servers[kind] = stack.enter_context(streamnb(lesson, "--model", kind))
        for clients in 1, 4, 32:
            spent: Counter[str] = Counter()
            for name, (process, port) in ROUNDS * list(servers.items()):
                before = cpu_seconds([process])
                asyncio.run(ask_all(port, exam, clients))
                spent[name] += cpu_seconds([process]) - before
            found = {name: ROUNDS * len(exam) / seconds for name, seconds in spent.items()}
            peer = "FastAPI with river", found.pop("peer"), 5
            for kind, ours in found.items():
                name = f"An SMS, {kind}, {clients} at once"
                yield Row(name, ours, "a CPU second", *peer, higher_is_better=True)


def run() -> Iterator[Row]:
    sms = corpus_rows("sms")
    yield from rates(sms)
    cases = [
        ("an SMS filter, a snapshot every 2 s", sms, 20, 2),
        ("a filter that has learned trec07-fifth", corpus_rows("trec07-fifth"), 65, 60),
    ]
    for name, lesson, seconds, interval in cases:
        with streamnb(lesson, "--snapshot-interval", interval) as (_, port):
            found = asyncio.run(latencies(port, sms, seconds))
        for path, target in ("/predict", 5), ("/learn", None):
            yield Row(f"p99 of {path}, {name}", np.percentile(found[path], 99), "ms", target=target)
        yield Row(f"The slowest /predict, {name}", max(found["/predict"]), "ms")
