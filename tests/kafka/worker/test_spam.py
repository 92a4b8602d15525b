"""The spam filter, which is the default model, through Kafka."""

import pytest

import streamnb
from tests.kafka.processes import only_error, wait_for
from tests.kafka.stream import make_labels

PITCH = "claim your prize w1 w2"


def test_the_default_model_gives_verdicts_whose_thresholds_change(stream):
    stream.run(model=None)
    assert stream.ask(text=PITCH)["verdict"] == "unsure"
    stream.send_labels(300)
    stream.settle()
    reference = streamnb.SpamFilter()
    for row in stream.labels:
        reference.learn_one(row["text"], row["label"], id=row["id"])
    texts = [row["text"] for row in make_labels(200, first=1000)]
    doubtful = min(texts, key=lambda text: abs(reference.predict_proba_one(text)["spam"] - 0.5))
    prediction = stream.ask(text=doubtful)
    assert prediction["probabilities"] == pytest.approx(reference.predict_proba_one(doubtful))
    assert prediction["verdict"] == "unsure"

    stream.succeed("set", "--ham-threshold", 0.5, "--spam-threshold", 0.5)
    wait_for(lambda: stream.ask(text=doubtful)["verdict"] == prediction["prediction"], "a verdict")
    assert "Nothing was changed" in only_error(stream.command("set", "--spam-threshold", 0.1))
    assert stream.status()["settings"]["spam_threshold"] == 0.5


@pytest.mark.both_clients
def test_repeats_and_corrections_count_once_across_restarts(stream):
    def report(label):
        stream.send(stream.topics.labels, [{"id": "report", "text": PITCH, "label": label}])
        stream.settle()

    worker = stream.run("--partitions", 3, model="spam")
    stream.send_labels(40, partition=0)  # order matters, and partitions have none between them
    stream.settle()
    report("ham")
    worker.stop()  # the report is now remembered by a snapshot
    worker = stream.run(model="spam")
    report("Spam")
    worker.kill()  # and the correction only by the labels topic
    stream.run(model="spam")
    report(1)

    reference = streamnb.SpamFilter()
    for row in [*stream.labels, {"text": PITCH, "label": "spam"}]:
        reference.learn_one(row["text"], row["label"])
    exported = stream.export()
    assert exported.n_learned == reference.n_learned
    for label in "spam", "ham":
        expected = dict(reference.top_features(label, 10_000))
        assert dict(exported.top_features(label, 10_000)) == pytest.approx(expected)


def test_raw_email_and_a_label_that_is_neither_spam_nor_ham(stream):
    stream.run("--explain", 3, model="spam")
    mail = "From: a@example.org\nSubject: {0}\n\n{0}".format
    rows = [
        {"email": mail("cheap pills"), "label": True},
        {"email": mail("team lunch"), "label": "ham"},
        {"email": mail("hello"), "label": "maybe"},
    ]
    stream.send(stream.topics.labels, rows)
    stream.settle()
    prediction = stream.ask(email=mail("pills"))
    assert any("pills" in reason["feature"] for reason in prediction["reasons"])
    assert [error["reason"] for error in stream.errors()] == ["unknown_label"]
