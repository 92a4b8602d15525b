"""A user's own river pipeline, served by a worker."""

import pytest
from river import feature_extraction

import streamnb
from tests.kafka.processes import only_error, wait_for

FACTORY = "tests.kafka.worker.test_pipelines:tfidf"


def tfidf():
    return feature_extraction.TFIDF() | streamnb.MultinomialNB()


def test_a_pipeline_keeps_its_state_and_follows_settings_across_restarts(stream):
    for end in "stop", "kill":
        worker = stream.run(model=FACTORY)
        stream.send_labels(100)
        stream.settle()
        getattr(worker, end)()
    stream.run(model=FACTORY)
    stream.send_labels(100)
    stream.settle()
    stream.succeed("set", "--alpha", 0.1)
    wait_for(lambda: stream.ask(text="w1")["model"]["alpha"] == 0.1, "the new alpha")

    reference = tfidf()
    for row in stream.labels:
        reference.learn_one(row["text"], row["label"])
    reference["MultinomialNB"].alpha = 0.1
    text = "w1 w45 w50 w90 only3"
    assert stream.ask(text=text)["probabilities"] == pytest.approx(
        reference.predict_proba_one(text)
    )
    assert "300 events" in stream.succeed("status", "--model", FACTORY).stdout


def test_a_snapshot_never_chooses_the_code_that_runs(stream):
    stream.run(model=FACTORY).stop()
    assert "--model" in stream.start(model=None).error()
    assert "--model" in only_error(stream.command("status"))
