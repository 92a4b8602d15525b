import contextlib
import http.client
import json
import logging
import time
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from streamnb.consumers.errors import UserError
from streamnb.consumers.monitoring import endpoints as endpoints_module
from streamnb.consumers.monitoring import monitor as monitoring
from streamnb.consumers.monitoring.endpoints import endpoints
from streamnb.consumers.monitoring.logs import JsonFormatter, TextFormatter
from streamnb.consumers.monitoring.monitor import Monitor
from streamnb.consumers.records.message import Message, Reason
from tests.serving.helpers import processor


def get(port, path):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read().decode()


def test_metrics_follow_the_batches_and_the_model():
    monitor, serving = Monitor(), processor(settings={"alpha": 0.5, "min_count": "auto"})
    monitor.served, monitor.lag = serving.served, {"mail.events": 7}
    batch = [Message("win", "spam"), Message("win", "spam"), Message("no label")]
    monitor.answered("mail.labels", serving.predict_then_learn(batch))
    monitor.sent(time.time() - 3)
    with endpoints(monitor, port=0) as port:
        families = text_string_to_metric_families(get(port, "/metrics")[1])
    found = {(s.name, *s.labels.values()): s.value for each in families for s in each.samples}
    expected = {
        ("streamnb_predictions_total", "mail.labels"): 2,
        ("streamnb_errors_total", "no_label"): 1,
        ("streamnb_errors_total", "not_json"): 0,
        ("streamnb_lag_messages", "mail.events"): 7,
        ("streamnb_latency_seconds_bucket", "2.5"): 0,
        ("streamnb_latency_seconds_count",): 1,
        ("streamnb_learned_events",): 2,
        ("streamnb_features",): 1,
        ("streamnb_accuracy",): 1,
        ("streamnb_setting", "alpha"): 0.5,
        ("streamnb_setting_auto", "min_count"): 1,
    }
    assert {key: found[key] for key in expected} == expected


def test_probes_tell_starting_ready_and_stuck_apart(monkeypatch):
    monitor = Monitor()
    with endpoints(monitor, port=0) as port:

        def probes():
            return get(port, "/healthz")[0], get(port, "/readyz")[0]

        assert probes() == (200, 503)
        monitor.ready = True
        assert probes() == (200, 200)
        with monkeypatch.context() as patch:
            patch.setattr(monitoring, "MAX_UNCONFIRMED", 0)
            monitor.ready = True
            assert probes() == (200, 503)
        monitor.ready = True
        monkeypatch.setattr(monitoring, "MAX_SILENCE", 0)
        assert probes() == (503, 503)
        assert get(port, "/other")[0] == 404


def test_a_taken_port_is_passed_over_unless_it_was_asked_for(monkeypatch):
    with endpoints(Monitor(), port=0) as taken:
        monkeypatch.setattr(endpoints_module, "DEFAULT_PORTS", (taken, 0))
        with endpoints(Monitor()) as port:
            assert port != taken
        with pytest.raises(UserError, match=f"port {taken}"), endpoints(Monitor(), port=taken):
            pass


def test_a_log_entry_is_one_line_whatever_it_quotes():
    record = logging.makeLogRecord(
        {"msg": "Ignoring %s", "args": ("a\n\x1b[2J",), "levelname": "WARNING", "port": 9464}
    )
    as_json, as_text = JsonFormatter().format(record), TextFormatter().format(record)
    assert as_json.isprintable() and as_text.isprintable()
    entry = json.loads(as_json)
    assert (entry["level"], entry["message"], entry["port"]) == (
        "warning",
        "Ignoring a\n\x1b[2J",
        9464,
    )


def test_the_manual_lists_every_metric_and_every_reason():
    docs = Path(__file__).parents[2] / "docs"
    monitor = Monitor()
    monitor.served = processor().served
    names = [family.name for family in monitor.registry.collect() if "streamnb" in family.name]
    assert not [name for name in names if f"`{name}" not in (docs / "monitoring.md").read_text()]
    assert not [each for each in Reason if f"`{each}`" not in (docs / "messages.md").read_text()]
