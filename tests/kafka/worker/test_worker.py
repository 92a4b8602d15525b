"""The main job: labelled messages in, predictions out."""

import pytest

import streamnb
from tests.corpora import corpus_rows
from tests.kafka.processes import only_error, run_command
from tests.kafka.stream import make_events, make_labels, source_of

both_clients = pytest.mark.both_clients


@both_clients
def test_sms_corpus_gets_the_probabilities_of_a_plain_loop(stream):
    rows = corpus_rows("sms")
    stream.run()
    stream.send(stream.topics.labels, rows)
    stream.settle()

    predictions = stream.predictions()
    assert len(predictions) == len(rows) == 5574
    model = streamnb.MultinomialNB()
    for offset, (row, prediction) in enumerate(zip(rows, predictions, strict=True)):
        expected = model.predict_proba_one(row["text"])
        assert prediction["probabilities"] == pytest.approx(expected, rel=1e-9, abs=1e-300)
        assert prediction["id"] == row["id"]
        state = {"name": stream.name, "learned": offset, "alpha": 1.0, "min_count": 0}
        assert prediction["model"] == state
        assert source_of(prediction) == (stream.topics.labels, 0, offset)
        model.learn_one(row["text"], row["label"])
    assert predictions[0]["prediction"] is None


@both_clients
def test_sigterm_leaves_a_snapshot_and_nothing_to_repeat(stream):
    worker = stream.run()
    stream.send_labels(300)
    stream.send_events(100)
    stream.settle()
    worker.stop()
    assert stream.export(last_snapshot=True).n_learned == 300

    stream.run().wait_for_log("has learned 300 events")
    stream.send_labels(50)
    stream.assert_nothing_lost()
    assert len(stream.predictions()) == 450


def test_a_label_in_the_events_topic_is_not_learned_and_the_worker_says_so(stream):
    worker = stream.run()
    stream.send_labels(20)
    stream.send(stream.topics.events, make_labels(5, first=100))
    stream.assert_nothing_lost()
    assert f"Only {stream.topics.labels} teaches" in worker.log


@both_clients
def test_unusable_messages_go_to_the_errors_topic_and_the_stream_goes_on(stream):
    bad = {
        b"secret {": "not_json",
        b"\xff\xfe": "not_json",
        b'["secret"]': "wrong_type",
        b'{"text": 5, "label": "ham"}': "wrong_type",
        b'{"label": "ham"}': "no_text",
        b'{"text": "secret"}': "no_label",
        b'{"text": "secret", "label": "ham", "weight": -1}': "refused_by_model",
        b'{"text": "a", "label": "ham", "x": ' + b"[" * 5000 + b"]" * 5000 + b"}": "too_deep",
        None: "tombstone",
    }
    worker = stream.run()
    for value in bad:
        stream.send_labels(3)
        stream.inputs.update(stream.produce(stream.topics.labels, [(b"key", value)]))
    stream.inputs.update(stream.produce(stream.topics.events, [(None, None)]))
    stream.assert_nothing_lost()

    errors = [error for error in stream.errors() if error["source_topic"] == stream.topics.labels]
    assert [(error["key"], error["value"], error["reason"]) for error in errors] == [
        (b"key", value or b"", reason) for value, reason in bad.items()
    ]
    assert len(stream.predictions()) == len(stream.labels)
    assert "secret" not in worker.log


@both_clients
def test_what_is_too_large_to_pass_on_is_cut_and_flagged(stream):
    stream.create(stream.topics.events, max_message_bytes=5_000_000)
    stream.run()
    producer = stream.producer(**{"message.max.bytes": 5_000_000})
    huge = b"x" * 3_000_000
    records = [(b"k", huge), (huge, b'{"text": "a"}'), (b"k", b'{"text": "%b"}' % huge)]
    stream.inputs.update(stream.produce(stream.topics.events, records, producer))
    stream.settle()

    cut, keyless = sorted(stream.errors(), key=lambda error: error["source_offset"])
    assert (cut["reason"], cut["truncated"], cut["key"]) == ("not_json", "true", b"k")
    assert len(cut["value"]) > 1_000_000 and huge.startswith(cut["value"])
    assert (keyless["reason"], keyless["key"]) == ("too_large", None)
    assert [source_of(prediction)[2] for prediction in stream.predictions()] == [2]


def test_a_compacted_predictions_topic_cannot_be_blocked_by_a_message_with_no_key(stream):
    stream.create(stream.topics.predictions, cleanup_policy="compact")
    stream.run()
    stream.inputs.update(stream.produce(stream.topics.events, [(None, b'{"text": "a"}')]))
    stream.send_events(5)
    stream.settle()
    assert [error["reason"] for error in stream.errors()] == ["no_key"]
    assert len(stream.predictions()) == 5


@both_clients
def test_key_and_tracing_headers_carry_over(stream):
    traces = [("traceparent", b"00-ab-cd-01"), ("X-B3-TraceId", b"\x00\xff")]
    headers = [("authorization", b"private"), *traces, ("tracestate", None)]
    stream.run()
    records = [(b"\xffkey", b'{"text": "a"}'), (b"\xffkey", b"broken")]
    sources = stream.produce(stream.topics.events, records, headers=headers)
    stream.inputs.update(sources)
    stream.settle()

    (prediction,) = stream.records(stream.topics.predictions)
    assert (prediction.key(), prediction.headers()) == (b"\xffkey", traces)
    assert prediction.partition() == sources[0][1]
    (error,) = stream.records(stream.topics.errors)
    assert error.headers()[-2:] == traces


@both_clients
def test_one_topic_serves_as_labels_and_events(stream):
    topic = stream.topics.labels
    worker = stream.run("--events-topic", topic)
    rows = [row for pair in zip(make_labels(50), make_events(50), strict=True) for row in pair]
    stream.labels = rows[::2]
    stream.send(topic, rows)
    stream.assert_nothing_lost()

    learned = [prediction["model"]["learned"] for prediction in stream.predictions()]
    assert learned == [(offset + 1) // 2 for offset in range(100)]
    assert not stream.errors()
    assert not stream.partitions(stream.topics.events)
    assert "teaches" not in worker.log


def test_fields_can_be_renamed_and_nested(stream):
    fields = "--text-field", "payload.body", "--label-field", "class", "--id-field", "payload.n"
    worker = stream.run(*fields)
    stream.labels = make_labels(20)
    rows = [
        {"payload": {"body": r["text"], "n": r["id"]}, "class": r["label"]} for r in stream.labels
    ]
    stream.send(stream.topics.labels, rows[:10])
    stream.settle()
    worker.stop()

    stream.run(model=None)  # the name is enough: the snapshot knows the rest
    stream.send(stream.topics.labels, rows[10:])
    stream.assert_nothing_lost()
    assert [prediction["id"] for prediction in stream.predictions()] == [f"m{n}" for n in range(20)]


def test_classes_keeps_other_labels_out(stream):
    stream.run("--classes", "spam,ham")
    stream.send_labels(10)
    stream.send(stream.topics.labels, [{"text": "w1", "label": "spma"}])
    stream.assert_nothing_lost()
    assert [error["reason"] for error in stream.errors()] == ["unknown_label"]


def test_explain_adds_the_strongest_reasons(stream):
    stream.run("--explain", 2)
    stream.send_labels(200)
    stream.settle()
    text = "w1 w50 w2 w51 w3"
    expected = list(stream.export().explain_one(text).features.items())[:2]
    reasons = stream.ask(text=text)["reasons"]
    assert [(reason["feature"], reason["weight"]) for reason in reasons] == [
        (feature, pytest.approx(weight)) for feature, weight in expected
    ]


def test_features_reach_a_numeric_model(stream):
    stream.run(model="gaussian")
    points = [(0, "a"), (2, "a"), (4, "b"), (6, "b")]
    stream.send(stream.topics.labels, [{"features": {"x": x}, "label": y} for x, y in points])
    stream.settle()
    assert stream.ask(features={"x": 2})["probabilities"]["a"] == pytest.approx(0.982014, abs=1e-6)


@both_clients
def test_topics_compressed_with_any_codec(stream):
    stream.run()
    for codec in "gzip", "snappy", "lz4", "zstd":
        stream.send_labels(200, producer=stream.producer(**{"compression.type": codec}))
        # Batches as the broker's Java writes them differ from librdkafka's, for snappy.
        stream.configure(stream.topics.labels, compression_type=codec)
        stream.send_labels(200)
        stream.configure(stream.topics.labels, compression_type="producer")
    stream.assert_nothing_lost()


@pytest.mark.parametrize("command", [["run"], ["status"], ["set", "--alpha", "1"]], ids=str)
@pytest.mark.slow
def test_an_unreachable_broker_gets_one_clear_line(command, closed_port):
    address = f"127.0.0.1:{closed_port}"
    result = run_command(*command, "-b", address, "--name", "x", "--connect-timeout", 0.5)
    assert f"Cannot reach Kafka at {address}" in only_error(result)
    assert len(result.stderr.splitlines()) == 1


def test_workers_on_different_clients_share_a_group(stream):
    first = stream.run("--partitions", 2).wait_until_assigned()
    stream.run("--client", "confluent").wait_until_assigned()
    stream.send_labels(100)
    stream.settle()
    first.stop()
    stream.send_labels(100)
    stream.assert_nothing_lost()
