"""Servers that follow the workers' model."""

import pytest

from streamnb import SpamFilter
from tests.kafka.processes import wait_for
from tests.kafka.stream import assert_learned_once, make_labels

PROBE = {"text": "w1 w45 w99 only7"}


def wait_until_learned(server, count):
    def answer():
        found = server.post("/predict", PROBE)
        return found["model"]["learned"] == count and found

    return wait_for(answer, f"the server to have learned {count}")


def test_servers_teach_the_workers_and_follow_them_through_a_rebuild(stream, serve):
    first = serve(*stream.flags, "--model", "multinomial")  # before any worker
    second = serve(*stream.flags)
    worker = stream.run()
    stream.send_labels(1200)
    stream.settle()
    taught = make_labels(50, first=5000)
    first.post("/learn", taught)
    too_long = {"text": "w1 " * 400_000, "label": "ham"}
    status, error = first.request("POST", "/learn", [taught[0], too_long])
    assert (status, error["index"]) == (413, 1)
    assert first.patch("/settings", {"alpha": 0.5})["alpha"] == 0.5
    wait_for(lambda: second.get("/settings")["alpha"] == 0.5, "the other server's setting")
    worker.wait_for_log("Settings: alpha=0.5")
    answers = [wait_until_learned(server, 1250) for server in (first, second)]
    expected = pytest.approx(stream.ask(**PROBE)["probabilities"], rel=1e-9)
    assert all(answer["probabilities"] == expected for answer in answers)
    assert first.get("/status").keys() == stream.status().keys()
    assert stream.status()["workers"] == 1

    stream.succeed("rebuild", "--without", "0:0-1199")
    wait_until_learned(second, 50)
    assert second.get("/status")["generation"] == 1
    second.post("/learn", make_labels(1))
    wait_until_learned(first, 51)
    first.stop()


@pytest.mark.both_clients
def test_it_answers_while_kafka_is_away_and_takes_no_labels(stream, serve, broker):
    stream.run("--session-timeout", 30)
    server, labels = serve(*stream.flags), make_labels(30)
    server.post("/learn", labels[:20])
    before = wait_until_learned(server, 20)
    broker.kill()
    try:
        server.wait_for_log("taking no labels")
        status, error = server.request("POST", "/learn", labels[0] | {"label": "other"})
        assert (status, error["error"][:20]) == (503, "Nothing was written.")
        assert server.request("PATCH", "/settings", {"alpha": 2})[0] == 503
        assert server.post("/predict", PROBE) == before
        assert (server.probe("/readyz"), server.get("/status")["learned"]) == (200, 20)
    finally:
        broker.start()
    server.wait_for_log("Following the workers again")
    server.post("/learn", labels[20:])
    wait_until_learned(server, 30)
    assert_learned_once(stream.export(), labels)


def test_a_label_that_kafka_does_not_take_is_not_acknowledged(stream, serve):
    server = serve(*stream.flags)
    with stream.refusing_writes(stream.topics.labels):
        assert server.request("POST", "/learn", make_labels(1))[0] == 503
    server.post("/learn", make_labels(1))
    assert stream.ends(stream.topics.labels) == {0: 1}


def test_forget_takes_a_report_back_on_workers_and_servers(stream, serve):
    stream.run(model=None)
    server, labels, expected = serve(*stream.flags), make_labels(21), SpamFilter()
    for row in labels[:20]:
        expected.learn_one(row["text"], row["label"], id=row["id"])
    forget = labels[20] | {"label": "forget"}
    server.post("/learn", [*labels, forget, forget])
    wait_for(lambda: len(stream.predictions()) == 23, "an answer to each")
    chances = pytest.approx(expected.predict_proba_one(PROBE["text"]), rel=1e-9)
    assert stream.ask(**PROBE)["probabilities"] == chances
    assert wait_until_learned(server, 20)["probabilities"] == chances
    assert not stream.errors()


def test_a_label_with_only_an_id_reaches_the_workers_once_and_can_be_corrected(stream, serve):
    stream.run()
    server = serve(*stream.flags, "--window", "1h")
    server.post("/predict", [{"id": id, "text": f"hello w{id}"} for id in range(3)])
    for id, label in (0, "a"), (1, "a"), (1, "a"), (2, "b"), (2, "c"), (2, "d"):
        server.post("/learn", {"id": id, "label": label})

    def priors():
        return {name: each["prior"] for name, each in server.get("/model")["classes"].items()}

    wait_for(lambda: priors() == pytest.approx({"a": 2 / 3, "d": 1 / 3}), "the last labels")
