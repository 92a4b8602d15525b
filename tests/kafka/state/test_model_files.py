"""From a file to a worker and back."""

import json

import pytest

import streamnb
from tests.files.samples import shop, write_shop
from tests.kafka.processes import run_command


def test_a_trained_model_starts_a_worker_and_its_export_predicts_a_file(stream):
    rows = shop(200)
    table, trained, exported = (stream.folder / name for name in ("t.csv", "trained", "exported"))
    write_shop(table, rows[:100])
    assert run_command("train", table, "-o", trained).returncode == 0
    stream.run("--from", trained, model=None)
    stream.send(stream.topics.labels, [{"features": x, "label": y} for x, y in rows[100:]])
    stream.settle()
    stream.succeed("export", "-o", exported)

    # By themselves, these areas would pass for numbers.
    unpadded = [(x, y) for x, y in rows if not x["area"].startswith("0")]
    write_shop(table, unpadded)
    lines = run_command("predict", exported, table).stdout.splitlines()
    reference = streamnb.MixedNB()
    for x, y in rows:
        reference.learn_one(x, y)
    for line, (x, _) in zip(lines, unpadded, strict=True):
        expected = {str(label): p for label, p in reference.predict_proba_one(x).items()}
        assert json.loads(line)["probabilities"] == pytest.approx(expected)
