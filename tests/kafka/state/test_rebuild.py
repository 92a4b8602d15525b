"""`streamnb rebuild`: what the new model is, what it refuses, and workers that switch to it."""

import json
import time
from datetime import UTC, datetime

import pytest
from river import feature_extraction

import streamnb
from streamnb.consumers.errors import UserError
from streamnb.consumers.kafka import Exclusions, ModelSpec, RebuildOptions, rebuild_model
from tests.kafka.processes import only_error, wait_for
from tests.kafka.stream import assert_learned_once, learn_and_stop, make_labels, under_load

TFIDF = f"{__name__}:tfidf"


def tfidf():
    return feature_extraction.TFIDF() | streamnb.MultinomialNB()


def rebuild(stream, *, offsets=(), times=(), ids=(), **options):
    without = Exclusions(offsets=offsets, times=times, ids=ids)
    return rebuild_model(
        stream.connection, stream.topics, RebuildOptions(without=without, **options)
    )


def spoil(stream, *flags, good=100, flipped=50):
    """Good labels, flipped ones and good ones again, learned by a worker that has then stopped."""
    worker = stream.run(*flags)
    stream.send_labels(good)
    ids = stream.send_flipped_labels(flipped)
    stream.send_labels(good)
    stream.settle()
    worker.stop()
    return ids


@pytest.mark.parametrize(
    ("client", "model", "flags", "reference"),
    [
        ("kafka-python", "multinomial", [], streamnb.MultinomialNB),
        ("confluent", "multinomial", [], streamnb.MultinomialNB),
        (
            "kafka-python",
            "multinomial",
            ["--half-life", 500],
            lambda: streamnb.MultinomialNB(half_life=500),
        ),
        ("confluent", TFIDF, [], tfidf),
        ("kafka-python", "spam", [], streamnb.SpamFilter),
    ],
    ids=["plain", "plain-confluent", "half-life", "pipeline", "spam"],
)
def test_two_loaded_workers_switch_to_a_model_that_never_saw_the_flipped_labels(
    stream, model, flags, reference
):
    workers = [stream.start(*flags, "--session-timeout", 30, model=model) for _ in range(2)]
    wait_for(lambda: all("events[" in worker.log for worker in workers), "both to have events")
    stream.send_labels(3000)
    stream.send_flipped_labels(1000)
    stream.send_labels(1500)
    stream.settle()
    with under_load(stream, labels=10):
        factory = ["--model", model] if model == TFIDF else []
        done = stream.succeed("rebuild", "--without", "0:3000-3999", *factory)
        for worker in workers:
            worker.wait_for_log("Switched to generation 1")
    assert "Left out 1,000 records" in done.stdout
    stream.settle()
    assert not stream.unanswered() and not stream.errors()
    assert all(worker.log.count("Ready") == 1 for worker in workers)

    expected = reference()
    for row in stream.labels:
        expected.learn_one(row["text"], row["label"])
    for worker in workers:
        wait_for(
            lambda w=worker: w.metrics()["streamnb_learned_events"] == len(stream.labels), "labels"
        )
    # Every partition gets the texts, so that both workers answer them.
    texts = ["w1 w45 only7", "w50 w99 w41", f"w59 only{10**7 + 3000}"]
    for number in stream.partitions(stream.topics.events):
        rows = [{"id": f"probe {text}", "text": text} for text in texts]
        stream.send(stream.topics.events, rows, partition=number)
    stream.settle()
    answers = [each for each in stream.predictions() if each["id"].startswith("probe ")]
    assert len(answers) >= 18
    for answer in answers:
        chances = expected.predict_proba_one(answer["id"].removeprefix("probe "))
        assert answer["probabilities"] == pytest.approx(chances, rel=1e-9)


def test_a_dry_run_shows_what_would_change_and_changes_nothing(stream):
    spoil(stream)
    before = stream.ends(stream.topics.snapshots), stream.ends(stream.topics.control)
    report = json.loads(
        stream.succeed("rebuild", "--without=0:100-149", "--dry-run", "--json").stdout
    )
    assert report["left_out"] == {"0": [[100, 149]]}
    assert (report["before"]["learned"], report["after"]["learned"]) == (250, 200)
    assert report["before"]["accuracy"] < 0.8 < 0.9 < report["after"]["accuracy"]
    assert (
        "Would leave out 50" in stream.succeed("rebuild", "--without=0:100-149", "--dry-run").stdout
    )
    assert (stream.ends(stream.topics.snapshots), stream.ends(stream.topics.control)) == before


def test_a_message_left_out_by_id_is_in_no_snapshot_that_is_kept(stream):
    first, *others = spoil(stream, "--snapshot-interval", 0.1)
    word = first.replace("m", "only").encode()
    assert any(word in value for value in stream.snapshot_records().values())
    done = stream.succeed("rebuild", "--without-id", first)
    assert stream.topics.labels in done.stderr
    assert not any(word in value for value in stream.snapshot_records().values())

    # As Windows saves a list. The later rebuild keeps the first one's exclusion.
    (path := stream.folder / "ids.txt").write_text("\r\n".join([*others, "", "typo"]), "utf-8-sig")
    assert "'typo'" in stream.succeed("rebuild", "--without-ids", path).stdout
    learn_and_stop(stream, 10)
    assert_learned_once(stream.export(), stream.labels)
    assert not any(word in value for value in stream.snapshot_records().values())
    assert (stream.status()["generation"], stream.status()["excluded"]) == (2, 50)


def test_labels_are_left_out_by_time_and_partitions_are_learned_in_order_of_time(stream):
    worker = stream.run("--partitions", 3, "--half-life", 20)
    rows, start = make_labels(90), int(time.time()) - 1000
    for number, row in enumerate(rows):
        place = {"partition": number**2 % 7 % 3, "timestamp": (start + number) * 1000}
        stream.send(stream.topics.labels, [row], **place)
    stream.settle()
    worker.stop()
    first, last = (datetime.fromtimestamp(start + n, UTC).isoformat() for n in (30, 39))
    stream.succeed("rebuild", "--without-time", f"{first}..{last}")
    assert_learned_once(
        stream.export(), rows[:30] + rows[40:], streamnb.MultinomialNB(half_life=20)
    )
    stream.succeed("rebuild", "--without-time", f"..{first}")
    assert_learned_once(stream.export(), rows[40:], streamnb.MultinomialNB(half_life=20))


def test_a_label_that_is_left_out_before_it_is_answered_is_answered_and_not_learned(stream):
    learn_and_stop(stream, 100)
    stream.send_flipped_labels(50)
    rebuild(stream, offsets=[(0, 100, 10**9)])
    stream.send_labels(10)
    stream.run()
    stream.assert_nothing_lost()


@pytest.mark.both_clients
def test_a_running_worker_takes_another_kind_and_restarts_with_its_old_options(stream):
    flags = "--half-life", 50, "--min-count", 2
    worker = stream.run(*flags)
    stream.send_labels(100)
    stream.settle()
    stream.succeed("set", "--alpha", 0.3)
    stream.succeed("rebuild", "--model", "bernoulli")
    worker.wait_for_log("Switched to generation 1: a bernoulli model")
    worker.stop()
    learn_and_stop(stream, 10, *flags)
    reference = streamnb.BernoulliNB(alpha=0.3, half_life=50, min_count=2)
    assert_learned_once(stream.export(), stream.labels, reference)
    assert not stream.status()["ignored_settings"]

    rebuild(stream, reset=["half_life"], model=ModelSpec(params={"max_features": 5000}))
    model = stream.export()
    assert (model.kind, model.half_life, model.max_features) == ("bernoulli", None, 5000)


def test_labels_that_were_refused_for_their_field_are_learned_under_the_right_one(stream):
    worker, rows = stream.run(), make_labels(20)
    stream.send(stream.topics.labels, [{"body": r["text"], "label": r["label"]} for r in rows])
    stream.settle()
    stream.succeed("rebuild", "--text-field", "body")
    worker.wait_for_log("Switched")
    assert stream.ask(body="w1")["model"]["learned"] == 20


def trained_file(stream):
    rows, model = make_labels(40, first=5000), streamnb.MultinomialNB()
    model.learn_many([row["text"] for row in rows], [row["label"] for row in rows])
    streamnb.save(model, path := stream.folder / "trained.model")
    return path, rows


def test_a_model_keeps_the_file_that_it_began_with_until_told_otherwise(stream):
    path, trained = trained_file(stream)
    spoil(stream, "--from", path)
    for _ in range(2):  # enough snapshots to push out an ordinary first one
        learn_and_stop(stream, 5)
    rebuild(stream, offsets=[(0, 100, 149)])
    assert_learned_once(stream.export(), trained + stream.labels)
    with pytest.raises(UserError, match="--from-scratch"):
        rebuild(stream, model=ModelSpec("bernoulli"))
    rebuild(stream, from_scratch=True)
    assert_learned_once(stream.export(), stream.labels)
    assert not any(b"only5000" in value for value in stream.snapshot_records().values())
    rebuild(stream, start_from=path)
    path.unlink()
    for _ in range(2):
        learn_and_stop(stream, 5)
    rebuild(stream)
    assert_learned_once(stream.export(), trained + stream.labels)


def test_expired_labels_stop_a_rebuild_unless_an_export_has_them_or_they_are_given_up(stream):
    learn_and_stop(stream, 100)
    stream.succeed("export", "-o", backup := stream.folder / "backup.model")
    stream.remove_records(stream.topics.labels)
    spoil(stream, good=10, flipped=5)
    before = stream.ends(stream.topics.snapshots)
    error = only_error(stream.command("rebuild", "--without", "0:110-114"))
    assert "offsets 0 to 99" in error and "expired" in error
    with pytest.raises(UserError, match="has learned offsets 90 to 99"):
        rebuild(stream, start_from=backup, offsets=[(0, 90, 114)])
    assert stream.ends(stream.topics.snapshots) == before
    rebuild(stream, start_from=backup, offsets=[(0, 110, 114)])
    assert_learned_once(stream.export(), stream.labels)
    rebuild(stream, from_scratch=True, offsets=[(0, 0, 99)])
    assert_learned_once(stream.export(), stream.labels[100:])


def test_mistakes_are_named_and_change_nothing(stream, cli):
    assert "no model" in only_error(stream.command("rebuild"))
    learn_and_stop(stream, 10)
    before = stream.ends(stream.topics.snapshots)
    for arguments, cause in {
        "--without 3000-3999": "PARTITION:FIRST-LAST",
        "--without 0:5-2": "PARTITION:FIRST-LAST",
        "--without 1:0-5": "no partition 1",
        "--without 0:10-20": "no offset 10",
        "--without-time yesterday..": "ISO 8601",
        "--without-time ..": "ISO 8601",
        "--without-time 2001-01-01..2001-01-02": "no record from the time",
        "--without-id m10": "no label with that id",
        "--without-ids nowhere.txt": "nowhere.txt",
        "--model bayes": "unknown model",
        "--reset colour": "--reset takes",
        "--from nowhere.model": "nowhere.model",
    }.items():
        outcome = cli(f"rebuild {arguments}", *stream.flags)
        assert (outcome.status, outcome.err.count("\n")) == (1, 1) and cause in outcome.err
    assert stream.ends(stream.topics.snapshots) == before
