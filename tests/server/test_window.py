"""Labels that come with only an id, for messages that the server has predicted."""

import asyncio
import json
import random
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import pytest

import streamnb
from streamnb.consumers.kafka import ModelSpec, WorkerOptions
from streamnb.consumers.monitoring.monitor import Monitor
from streamnb.consumers.records.message import Message
from streamnb.consumers.server import window
from streamnb.consumers.server.backend import Refused
from streamnb.consumers.server.service import Service
from streamnb.consumers.server.store.backend import StoreBackend
from tests.library import streams
from tests.server.test_http import assert_described


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=1e9)
    clock.time = clock.monotonic = lambda: clock.now
    monkeypatch.setattr(window, "time", clock)
    return clock


@pytest.fixture
def start(tmp_path):
    """Gives a service in this process, after stopping the one before it."""
    running = []

    def stop():
        while running:
            asyncio.run(running.pop().close())

    def start(seconds, kind="multinomial", **limits):
        stop()
        options = WorkerOptions(model=ModelSpec(kind, **limits))
        backend = StoreBackend(tmp_path / "store.db", options, monitor := Monitor(), seconds)
        running.append(Service(backend, monitor))
        return running[0]

    yield start
    stop()


def predict(service, *messages):
    service.predict(messages, interface="http")


def learn(service, *requests):
    """All at once."""

    async def run():
        service._labels_wait = asyncio.Event()
        writing = asyncio.create_task(service.write_labels())
        try:
            await asyncio.gather(*(service.learn(each, interface="http") for each in requests))
        finally:
            writing.cancel()

    asyncio.run(run())
    return service.served.model.class_counts


def label(id, label, weight=None):
    return Message(id=id, label=label, weight=weight)


@pytest.mark.parametrize("kind", ["multinomial", "gaussian"])
def test_the_model_is_that_of_the_last_labels_through_repeats_and_restarts(start, kind):
    rng, events, final = random.Random(kind), streams.stream(kind, 40, 1), {}
    events = [x for x, _ in events if x]
    service = start(3600, kind)
    predict(service, *(Message(id=id, features=x) for id, x in enumerate(events)))
    for _ in range(4):
        service = start(3600, kind)
        for _ in range(5):
            request = [label(rng.randrange(len(events)), rng.choice("abc")) for _ in range(6)]
            learn(service, request, [label(str(each.id), each.label) for each in request])
            final |= {each.id: each.label for each in request}
    expected = streams.taught(kind, [(events[id], y) for id, y in final.items()])
    assert service.served.model.class_counts == expected.class_counts
    streams.assert_alike(service.served.model, expected, kind)


def test_a_correction_repeats_the_content_and_weight_that_were_learned(start):
    service = start(3600)
    predict(service, Message("draft", id="m"), Message("first", id="m"), Message("hi", id="n"))
    assert learn(service, [label("m", "a", 3), Message("whole", "a", "n")]) == {"a": 4}
    predict(service, Message("edited", id="m"))
    assert learn(service, [label("m", "b"), label("n", "c")]) == {"b": 3, "c": 1}
    expected = streamnb.MultinomialNB()
    expected.learn_one("first", "b", 3)
    expected.learn_one("whole", "c")
    probe = "draft first edited hi whole whole"
    assert service.served.model.predict_proba_one(probe) == expected.predict_proba_one(probe)


def test_a_refused_list_leaves_no_label_to_be_replaced(start):
    service = start(3600)
    predict(service, Message("hi", id="m"))
    with pytest.raises(Refused, match="--window of 3,600 seconds") as refused:
        learn(service, [label("m", "a"), label("other", "a")])
    assert refused.value.index == 1
    assert learn(service, [Message("hi", "a")], [label("m", "a")]) == {"a": 2}


@pytest.mark.parametrize("later_window", [60, None])
def test_an_expired_message_leaves_the_files(start, clock, tmp_path, later_window):
    def is_on_disk():
        return any(b"private" in path.read_bytes() for path in tmp_path.glob("store.db*"))

    predict(start(60), Message("private words", id="m"))
    service = start(later_window)
    clock.now += 59
    service.window.maintain()
    assert is_on_disk()
    clock.now += 2
    cause = "longer ago than its --window" if later_window else "started with --window"
    with pytest.raises(Refused, match=cause):
        learn(service, [label("m", "a")])
    service.window.maintain()
    assert not is_on_disk()


def test_messages_that_wait_for_the_disk_are_bounded(start, monkeypatch, caplog):
    monkeypatch.setattr(window, "MAX_UNWRITTEN_BYTES", 1000)
    service = start(60)
    predict(service, *(Message("long " * 300, id=id) for id in range(3)))
    assert caplog.text.count("Not keeping messages") == 1
    with pytest.raises(Refused):
        learn(service, [label(1, "a")])
    predict(service, Message("hi", id=3))
    assert learn(service, [label(0, "a"), label(3, "a")]) == {"a": 2}


@pytest.mark.slow
def test_a_server_takes_labels_for_requests_and_for_mail_from_spamd(serve):
    server = serve("--window", "1h", "--spamd", "127.0.0.1:0")
    mail = b"Subject: prize\r\nMessage-Id:\r\n <a1@example.org>\r\n\r\nwin"
    tell = b"TELL SPAMC/1.5\r\nMessage-class: spam\r\nSet: local"
    for head in b"CHECK SPAMC/1.5", tell:
        with closing(socket.create_connection(("127.0.0.1", server.spamd_port))) as connection:
            connection.sendall(b"%s\r\nContent-length: %d\r\n\r\n%s" % (head, len(mail), mail))
            assert b"EX_OK" in connection.recv(1000)
    server.post("/predict", {"id": "m", "text": "lunch"})
    feedback = [{"id": id, "label": "ham"} for id in ("m", "a1@example.org") * 4]
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda each: server.post("/learn", each), feedback))
    assert all(answer["joined"] for answer in answers)
    assert_described("POST", "/learn", 200, answers[0])
    server.kill()
    server = serve("--window", "1h")
    server.post("/learn", feedback)
    assert server.get("/status")["learned"] == 2
    status, error = server.request("POST", "/learn", json.dumps({"id": "x", "label": "ham"}))
    assert (status, error["reason"]) == (422, "unknown_id")
    assert_described("POST", "/learn", status, error)
