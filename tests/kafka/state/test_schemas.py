"""One schema for files, topics and requests."""

import csv
import json
import random

import pytest

import streamnb
from tests.kafka.processes import only_error, run_command, wait_for
from tests.kafka.stream import assert_learned_once, make_labels


def payments(count, seed):
    rng = random.Random(seed)
    for number in range(count):
        fraud = rng.random() < 0.3
        yield {
            "txn_id": f"t{seed}-{number}",
            "amount": round(rng.gauss(90 if fraud else 40, 15), 2),
            "mcc": rng.choice([7995, 7995, 5411] if fraud else [5411, 5812]),
            "email": f"c{number}@example.org",
            "is_fraud": int(fraud),
        }


def write_csv(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return path


def succeed(*arguments):
    result = run_command(*arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout


def chances(predictions):
    return {each["id"]: pytest.approx(each["probabilities"], rel=1e-9) for each in predictions}


def test_a_trained_file_brings_its_schema_to_workers_servers_and_exports(stream, serve, tmp_path):
    history, later, new = (list(payments(200, seed)) for seed in range(3))
    files = [write_csv(tmp_path / f"{n}.csv", rows) for n, rows in enumerate((history, later, new))]
    options = "--columns", "amount,mcc", "--categories", "mcc", "--label-field", "is_fraud"
    succeed("train", files[0], *options, "-o", first := tmp_path / "first.model")
    succeed("train", *files[:2], *options, "-o", both := tmp_path / "both.model")
    expected = chances(map(json.loads, succeed("predict", both, files[2]).splitlines()))

    stream.run("--from", first, model=None)
    server = serve(*stream.flags)
    stream.send(stream.topics.labels, later[:100])
    server.post("/learn", later[100:150])
    stream.succeed("send", write_csv(tmp_path / "rest.csv", later[150:]))
    wait_for(lambda: server.get("/status")["learned"] == 400, "the labels")
    stream.send(stream.topics.events, new)
    stream.settle()
    answers = [each for each in stream.predictions() if each["id"] in expected]
    for found in answers, server.post("/predict", new):
        assert {each["id"]: each["probabilities"] for each in found} == expected

    assert (
        "started with --columns amount,mcc"
        in stream.start("--columns", "amount", model=None).error()
    )
    stream.succeed("rebuild")
    stream.succeed("export", "-o", exported := tmp_path / "exported.model")
    found = map(json.loads, succeed("predict", exported, files[2]).splitlines())
    assert {each["id"]: each["probabilities"] for each in found} == expected
    assert not stream.errors()


def test_a_flat_record_with_no_columns_names_the_option_and_a_rebuild_can_add_it(stream):
    rows = list(payments(50, 0))
    stream.run("--label-field", "is_fraud", model="gaussian")
    stream.send(stream.topics.labels, rows)
    stream.settle()
    assert all("--columns" in error["detail"] for error in stream.errors()[:1] or [{}])
    assert "is the label" in only_error(stream.command("rebuild", "--columns", "is_fraud"))
    stream.succeed("rebuild", "--columns", "amount")
    model = streamnb.GaussianNB()
    for row in rows:
        model.learn_one({"amount": row["amount"]}, row["is_fraud"])
    found = stream.export().predict_proba_one({"amount": 60})
    assert found == pytest.approx(model.predict_proba_one({"amount": 60}), rel=1e-9)


def test_plain_text_with_labels_in_headers_is_followed_and_rebuilt(stream, tmp_path):
    labels = make_labels(60)
    stream.run("--value-format", "text", "--partitions", 2)
    for row in labels[:40]:
        record, headers = (
            (row["id"].encode(), row["text"].encode()),
            {"label": row["label"].title()},
        )
        stream.inputs.update(stream.produce(stream.topics.labels, [record], headers=headers))
    stream.settle()
    stream.succeed("send", write_csv(tmp_path / "more.csv", labels[40:]))
    wait_for(lambda: stream.status()["learned"] == 60, "the labels")
    titled = [row | {"label": row["label"].title()} for row in labels]
    assert_learned_once(stream.export(), titled)
    stream.succeed("rebuild", "--without-id", "m59")
    assert stream.export().n_learned == 59
