"""What a running worker shows on its endpoints and in its log."""

import json

from tests.kafka.processes import wait_for


def test_metrics_follow_the_stream(stream):
    worker = stream.run("--snapshot-interval", 0.5)
    assert worker.probe("/healthz") == worker.probe("/readyz") == 200
    stream.send_labels(200)
    stream.send(stream.topics.events, [{"text": "w1"}, {}])
    stream.settle()
    stream.succeed("set", "--alpha", 0.5)
    expected = {
        f'streamnb_predictions_total{{topic="{stream.topics.labels}"}}': 200,
        f'streamnb_predictions_total{{topic="{stream.topics.events}"}}': 1,
        'streamnb_errors_total{reason="no_text"}': 1,
        f'streamnb_lag_messages{{topic="{stream.topics.labels}"}}': 0,
        'streamnb_setting{name="alpha"}': 0.5,
        "streamnb_learned_events": 200,
        "streamnb_accuracy": stream.status()["accuracy"],
    }
    wait_for(lambda: expected.items() <= worker.metrics().items(), f"the metrics {expected}")
    assert worker.metrics()["streamnb_latency_seconds_count"] > 0
    assert "streamnb_snapshot_age_seconds" in worker.metrics()


def test_logs_are_json_and_warn_once_of_many_refusals(stream):
    worker = stream.run("--log-format", "json")
    stream.send(stream.topics.events, [{}] * 50)
    stream.settle()
    worker.stop()
    entries = [json.loads(line) for line in worker.log.splitlines()]
    assert [entry["reason"] for entry in entries if entry["level"] == "warning"] == ["no_text"]
