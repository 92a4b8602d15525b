"""The blocks of docs/existing-topics.md, run in their order on generated payments."""

import json
import re
import shlex
from pathlib import Path

from tests.kafka.processes import WorkerProcess, run_command, wait_for
from tests.kafka.registry import payments
from tests.kafka.registry.payments import unlabelled, write_history

GUIDE = (Path(__file__).parents[3] / "docs/existing-topics.md").read_text()


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", GUIDE, re.M | re.S)


def test_the_guide_does_what_it_says(stream, broker, apicurio, writers, tmp_path):
    script = "".join(blocks("sh")).replace("\\\n", "").replace("localhost:9092", broker.address)
    script = script.replace("http://localhost:8081", apicurio.url)
    train, start, tail, evaluate, lower, send = (shlex.split(c)[1:] for c in script.splitlines())
    write_history(tmp_path / "history.csv", list(payments.payments(2000, seed=1)))
    write_history(tmp_path / "reviewed.csv", list(payments.payments(50, seed=2)))
    write = writers.avro(payments.AVRO, "payments")
    stream.rename("fraud")
    stream.create("payments")

    def run(command):
        result = run_command(*command, cwd=tmp_path)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def pay(seed):
        rows = map(unlabelled, payments.payments(300, seed))
        stream.inputs.update(stream.produce("payments", [(None, write(row)) for row in rows]))

    def answers(topic, seed):
        found = (json.loads(record.value()) for record in stream.records(topic))
        return {each["id"]: each for each in found if each["id"].startswith(f"t{seed}-")}

    def chances_of_fraud(seed):
        """Of the payments that were flagged, and of the others."""
        pay(seed)
        stream.settle()
        everything, flagged = answers("fraud.predictions", seed), answers("payments.flagged", seed)
        assert len(everything) == 300
        assert flagged == {id: a for id, a in everything.items() if a["prediction"] == "fraud"}
        chances = {id: each["probabilities"]["fraud"] for id, each in everything.items()}
        return [chances.pop(id) for id in flagged], chances.values()

    pay(seed=3)
    run(train)
    stream.workers.append(WorkerProcess(start[1:], tmp_path / "worker.log", cwd=tmp_path))
    worker = stream.workers[0].wait_until_ready().wait_until_assigned()
    flagged, others = chances_of_fraud(seed=4)
    assert min(flagged) >= 0.5 > max(others) > 0.2
    assert (answers("fraud.predictions", seed=3), stream.errors()) == ({}, [])

    answer, (shown,) = json.loads(run(tail)), map(json.loads, blocks("json"))
    assert (answer.keys(), answer["input"].keys()) == (shown.keys(), shown["input"].keys())
    assert answer["model"] == shown["model"]

    run(evaluate)
    run(lower)
    wait_for(lambda: "threshold.fraud" in worker.log, "the worker to take the threshold")
    flagged, others = chances_of_fraud(seed=5)
    assert 0.5 > min(flagged) >= 0.2 > max(others)

    run(send)
    wait_for(lambda: stream.status()["learned"] == 2050, "the labels to be learned")
    worker.stop()
