"""The recipes of docs/engines.md, run from the page's text on the real engines and broker."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import streamnb
from streamnb.consumers.kafka import save_with_offsets
from tests.kafka.processes import TIMEOUT, wait_for
from tests.kafka.stream import assert_learned_once, make_labels

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/engines.md").read_text()
ENGINES = ROOT / "build/engines"
SPARK_SETTINGS = {
    "master": "local[2]",
    "driver.bindAddress": "127.0.0.1",
    "driver.host": "127.0.0.1",
    "ui.enabled": "false",
    "sql.shuffle.partitions": "3",
    "driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",  # starts sooner
}


@contextlib.contextmanager
def recipe(engine, folder, replacements, **env):
    """The running process. What it printed is shown if the test fails."""
    if not (ENGINES / ".installed").exists():
        pytest.skip("`make test` installs Quix Streams and PySpark")
    (code,) = re.findall(rf"<!-- needs {engine} -->\n```python\n(.*?)```", PAGE, re.DOTALL)
    for old, new in replacements.items():
        assert old in code
        code = code.replace(old, new)
    folder.mkdir(exist_ok=True)
    (folder / "recipe.py").write_text(code)
    env = os.environ | {"PYTHONPATH": str(ENGINES)} | env
    command = [sys.executable, "recipe.py"]
    with subprocess.Popen(command, cwd=folder, env=env, start_new_session=True) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def test_quix_keeps_a_model_for_each_key_and_another_process_goes_on(stream):
    tickets, answers = f"{stream.name}-tickets", f"{stream.name}-answers"
    stream.create(tickets)
    stream.create(answers)
    names = {"customer-tickets": tickets, "customer-answers": answers, "ticket-router": stream.name}
    names["localhost:9092"] = stream.connection.bootstrap
    models = {key: streamnb.MultinomialNB() for key in (b"acme", b"globex", b"initech")}
    expected = {}
    for first in (0, 60):
        records = []
        for i, row in enumerate(make_labels(60, first)):
            key = list(models)[i % 3]
            expected[row["id"]] = models[key].predict_proba_one(row["text"])
            if i % 5:
                models[key].learn_one(row["text"], row["label"])
            else:
                del row["label"]
            records.append((key, json.dumps(row).encode()))
        stream.produce(tickets, records)
        with recipe("Quix Streams", stream.folder / f"disk{first}", names) as process:
            wait_for(
                lambda: process.poll() is not None or len(stream.records(answers)) >= len(expected),
                "Quix's answers",
            )
            process.terminate()
            assert process.wait(TIMEOUT) == 0
    found = [json.loads(record.value()) for record in stream.records(answers)]
    assert len(found) == 120
    assert {answer["id"]: answer["probabilities"] for answer in found} == expected


def test_spark_learns_a_history_and_a_worker_goes_on_from_it(stream):
    topic = stream.topics.labels
    stream.create(topic, partitions=3)
    stream.send_labels(600)
    for row in stream.labels[:20]:
        row.update(label={"spam": "ham", "ham": "spam"}[row["label"]], replaces=row["label"])
    stream.send(topic, stream.labels[:20])
    history = list(stream.labels)
    columns = ["topic", "partition", "offset", "key", "value"]
    rows = [{name: getattr(record, name)() for name in columns} for record in stream.records(topic)]
    (stream.folder / "history").mkdir()
    for name, part in [("a", rows[:350]), ("b", rows[300:])]:
        pq.write_table(pa.Table.from_pylist(part), stream.folder / f"history/{name}.parquet")
    stream.send_labels(50)

    settings = " ".join(f"--conf spark.{name}={value}" for name, value in SPARK_SETTINGS.items())
    env = {"PYSPARK_SUBMIT_ARGS": f"{settings} pyspark-shell", "PYSPARK_PYTHON": sys.executable}
    env |= {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_HOME": str(ENGINES / "pyspark")}
    with recipe("PySpark", stream.folder, {"mail.labels": topic}, **env) as process:
        assert process.wait(5 * TIMEOUT) == 0
    path = stream.folder / "history.model"
    assert_learned_once(streamnb.load(path), history)

    (flags,) = re.findall(r"^streamnb run --name mail (.*)", PAGE, re.MULTILINE)
    stream.run(*flags.replace("history.model", str(path)).split(), model=None)
    stream.inputs.clear()  # --start latest answers none of them
    stream.send_labels(50)
    stream.assert_nothing_lost()
    assert len(stream.predictions()) == 50


def test_the_history_may_have_left_kafka_and_survives_a_rebuild(stream):
    topic, path = stream.topics.labels, stream.folder / "history.model"
    stream.create(topic, partitions=2)
    stream.send_labels(100)
    model = streamnb.MultinomialNB()
    for row in stream.labels:
        model.learn_one(row["text"], row["label"])
    ends = stream.ends(topic)
    save_with_offsets(model, path, topic, {number: end - 1 for number, end in ends.items()})
    stream.remove_records(topic)
    stream.inputs.clear()
    stream.send_labels(40)
    stream.run("--from", path, model=None)
    stream.assert_nothing_lost()
    stream.succeed("rebuild")
    stream.assert_nothing_lost()
