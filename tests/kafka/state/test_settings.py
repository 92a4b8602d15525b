"""Settings through the control topic, and what `status` and `export` make of them."""

import json

import pytest

import streamnb
from tests.kafka.processes import only_error, wait_for
from tests.kafka.stream import assert_learned_once


def wait_until_used(stream, **settings):
    def answer():
        prediction = stream.ask(text="w1 w50 only1")
        return prediction if settings.items() <= prediction["model"].items() else None

    return wait_for(answer, f"predictions with {settings}")


def status(stream):
    return json.loads(stream.succeed("status", "--json").stdout)


@pytest.mark.both_clients
def test_set_reaches_every_worker_and_outlasts_them(stream):
    workers = [stream.run(), stream.run()]
    stream.send_labels(100)
    stream.settle()
    stream.succeed("set", "--alpha", 0.25, "--min-count", 2)
    for worker in workers:
        worker.wait_for_log("alpha=0.25, min_count=2")
    reference = streamnb.MultinomialNB(alpha=0.25, min_count=2)
    assert_learned_once(stream.export(), stream.labels, reference)
    prediction = wait_until_used(stream, alpha=0.25, min_count=2, learned=100)
    assert prediction["probabilities"] == pytest.approx(reference.predict_proba_one("w1 w50 only1"))

    for worker in workers:
        worker.kill()
    stream.run("--alpha", 7).wait_for_log("Ignoring alpha=7")
    assert stream.ask(text="w1")["model"]["alpha"] == 0.25


def test_any_client_can_write_a_setting_and_a_bad_one_means_the_initial_value(stream):
    control = stream.topics.control
    stream.run("--alpha", 2)
    for value, expected in (b"0.5", 0.5), (b"-1", 2), (b"0.75", 0.75), (None, 2), (b"3", 3):
        stream.produce(control, [(b"alpha", value)])
        wait_until_used(stream, alpha=expected)
    stream.produce(control, [(b"alpha", b"\x1b[2Jmuch"), (b"\x1b[2J", b"1")])
    wait_until_used(stream, alpha=2)

    assert status(stream)["ignored_settings"].keys() == {"alpha", "\x1b[2J"}
    shown = stream.succeed("status").stdout
    assert "'alpha' in the control topic" in shown
    assert "\x1b" not in shown + stream.workers[0].log


def test_set_changes_all_or_nothing(stream):
    stream.run()
    assert "min_count" in only_error(stream.command("set", "--alpha", 3, "--min-count", "-2"))
    assert "no spam_threshold" in only_error(stream.command("set", "--spam-threshold", 0.9))
    assert "name a setting" in only_error(stream.command("set"))
    assert not stream.records(stream.topics.control)


def test_reset_returns_to_the_initial_value(stream):
    stream.run("--min-count", 4)
    stream.succeed("set", "--min-count", 1)
    wait_until_used(stream, min_count=1)
    stream.succeed("set", "--reset", "min-count")
    wait_until_used(stream, min_count=4)


def test_auto_tunes_across_a_restart_until_a_number_pins_the_setting(stream):
    worker = stream.run("--alpha", 5000, "--min-count", 900)
    stream.send_labels(100)
    stream.settle()
    stream.succeed("set", "--alpha", "auto", "--min-count", "auto")
    worker.wait_for_log("Saved a snapshot")
    stream.send_labels(1000)
    stream.settle()

    shown = status(stream)
    chosen = {name: shown["settings"][name] for name in shown["auto"]}
    assert chosen["alpha"] < 5000 and chosen["min_count"] < 900
    assert stream.ask(text="w1")["model"] == {"name": stream.name, "learned": 1100, **chosen}
    assert f"{chosen['alpha']} (auto)" in stream.succeed("status").stdout

    worker.kill()
    stream.run()
    assert stream.ask(text="w1")["model"] == {"name": stream.name, "learned": 1100, **chosen}

    stream.succeed("set", "--alpha", 42)
    wait_until_used(stream, alpha=42)
    stream.send_labels(500)
    stream.settle()
    shown = status(stream)
    assert (shown["auto"], shown["settings"]["alpha"]) == (["min_count"], 42)


def test_status_shows_the_live_model_and_the_lag(stream):
    worker = stream.run("--partitions", 1)
    stream.send_labels(400)
    stream.settle()
    shown = status(stream)
    answers = zip(stream.predictions()[1:], stream.labels[1:], strict=True)
    hits = [prediction["prediction"] == row["label"] for prediction, row in answers]
    assert shown["accuracy"] == pytest.approx(sum(hits) / len(hits))
    assert (shown["learned"], shown["snapshot"]["learned"], shown["workers"]) == (400, 0, 1)
    assert shown["lag"] == {"labels": 0, "events": 0}

    worker.stop()
    stream.send_labels(7)
    stream.send_events(3)
    shown = status(stream)
    assert (shown["learned"], shown["snapshot"]["learned"], shown["workers"]) == (400, 400, 0)
    assert shown["lag"] == {"labels": 7, "events": 3}


@pytest.mark.parametrize(
    "command", [["status"], ["set", "--alpha", 1], ["export", "-o", "m"]], ids=str
)
def test_a_name_that_no_worker_has_used(stream, command):
    assert "no model" in only_error(stream.command(*command, cwd=stream.folder))
    assert not stream.partitions(stream.topics.control)
    assert not (stream.folder / "m").exists()
