"""`status`, `tail`, `inspect` and thresholds on the real broker."""

import json
import signal
import subprocess
from collections import Counter

from streamnb.consumers.kafka import change_settings
from tests.kafka.processes import COMMAND, TIMEOUT, wait_for


def test_status_shows_what_became_of_the_inputs(stream, cli):
    stream.run("--threshold", "spam=0.9")
    stream.send_labels(100)
    stream.send(stream.topics.events, [{"id": i, "amount": 1} for i in range(30)])
    stream.settle()
    shown = cli("status", *stream.flags).out
    assert f"Every input from {stream.topics.events} is being refused: 30 in a row" in shown
    assert "no_text 30" in shown and "'spam': precision" in shown

    stream.send(stream.topics.events, [{"id": i, "text": "w1 n1 n2 n3"} for i in range(30)])
    stream.settle()
    status, predictions = stream.status(), stream.predictions()
    assert not status["warnings"]
    assert status["traffic"]["unseen_share"] == 0.75
    counts = Counter(each["prediction"] for each in predictions if each["prediction"])
    assert status["traffic"]["predictions"] == counts
    for each in predictions:
        if len(each["probabilities"]) == 2:
            assert (each["prediction"] == "spam") == (each["probabilities"]["spam"] >= 0.9)

    long = "é" * 256
    change_settings(stream.connection, stream.topics, {"threshold": {"ham": 1e-9, long: 0.5}})
    wait_for(lambda: stream.ask(text="w1")["prediction"] == "ham", "the threshold")
    found = cli("inspect --json --text w1", *stream.flags).json
    assert (found["learned"], found["explanation"]["prediction"]) == (100, "ham")
    assert found["settings"][f"threshold.{long}"] == 0.5
    assert not cli("set --reset threshold", *stream.flags).status
    assert {k: v for k, v in stream.status()["settings"].items() if "." in k} == {
        "threshold.spam": 0.9
    }


def test_old_refusals_are_not_counted_beside_new_predictions(stream):
    stream.run("--partitions", 1)
    stream.send(stream.topics.labels, [{}] * 20)
    for count in 1, 1500:
        stream.settle()
        stream.send_labels(count)
    stream.settle()
    status = stream.status()
    assert (status["traffic"]["refusals"], status["warnings"]) == ({}, [])
    assert sum(status["traffic"]["predictions"].values()) == 1000


def test_tail_shows_recent_records_and_then_committed_new_ones(stream, cli):
    stream.run("--partitions", 1)
    stream.send_labels(30)
    junk = "\x1b[2J\x9b\u202eé"
    stream.inputs.update(stream.produce(stream.topics.events, [(b"k", junk.encode())]))
    stream.settle()
    errors = cli("tail --errors --no-follow", *stream.flags)
    assert errors.out[:-1].isprintable()
    (error,) = errors.records
    assert (error["reason"], error["key"], error["value"]) == ("not_json", "k", junk)
    assert error["source"] == {"topic": stream.topics.events, "partition": 0, "offset": 0}

    command = [*COMMAND, "tail", "--last=3", *map(str, stream.flags)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    tails = [subprocess.Popen(command, **pipes) for _ in range(2)]
    with tails[0] as interrupted, tails[1] as cut_off:
        try:
            for tail in tails:
                first = [json.loads(tail.stdout.readline())["id"] for _ in range(3)]
                assert first == ["m27", "m28", "m29"]
            cut_off.stdout.close()
            assert cut_off.wait(TIMEOUT) == 0
            producer = stream.producer(**{"transactional.id": stream.name})
            producer.init_transactions(TIMEOUT)
            producer.begin_transaction()
            stream.produce(stream.topics.predictions, [(None, b'{"id": "aborted"}')], producer)
            producer.abort_transaction(TIMEOUT)
            stream.send_labels(1)
            assert json.loads(interrupted.stdout.readline())["id"] == "m30"
            interrupted.send_signal(signal.SIGINT)
            assert interrupted.wait(TIMEOUT) == 0
            assert interrupted.stderr.read() == cut_off.stderr.read() == ""
        finally:
            for tail in tails:
                tail.kill()
