"""The blocks of docs/late-labels.md, run on the model of the guide before it."""

import re
import shlex
from pathlib import Path

from tests.kafka.join.joining import wait_for_metric
from tests.kafka.processes import WorkerProcess, wait_for
from tests.kafka.registry import payments

GUIDE = (Path(__file__).parents[3] / "docs/late-labels.md").read_text()


def test_the_guide_does_what_it_says(stream, broker, apicurio, writers, tmp_path, cli):
    blocks = re.findall(r"^```(sh|json)\n(.*?)^```", GUIDE.replace("\\\n", ""), re.M | re.S)
    chargeback, withdrawal = (text.encode() for kind, text in blocks if kind == "json")
    script = "".join(text for kind, text in blocks if kind == "sh").replace("60d", "2s")
    script = script.replace("localhost:9092", broker.address)
    script = script.replace("--name fraud", f"--name {stream.name}")
    join, status, tail = (shlex.split(line)[1:] for line in script.splitlines())
    history = payments.write_history(tmp_path / "history.csv", list(payments.payments(200)))
    topic, model = f"{stream.name}.payments", tmp_path / "fraud.model"
    assert cli("train --id-field txn_id --categories mcc", history, "-o", model).status == 0
    stream.run(
        "--from", model, "--events-topic", topic, "--schema-registry", apicurio.url, model=""
    )
    write = writers.avro(payments.AVRO, topic)

    def pay(seed):
        rows = map(payments.unlabelled, payments.payments(20, seed))
        stream.produce(topic, [(None, write(row)) for row in rows])

    def wait_for_frauds(count):
        """More than in the history, and among all payments."""
        frauds = count + history.read_text().count(",fraud\n")

        def is_learned():
            model = stream.export()
            return model.n_learned == 220 and round(220 * model.p_class("fraud")) == frauds

        wait_for(is_learned, f"the model to have {frauds} frauds", pause=0.5)

    pay(seed=2)
    stream.workers.append(WorkerProcess(join[1:], tmp_path / "joiner.log", command="join"))
    joiner = stream.workers[-1].wait_until_ready()
    pay(seed=1)
    stream.produce("chargebacks", [(b"any", chargeback), (None, b'{"txn_id": "unknown"}')])
    wait_for_frauds(1)
    stream.produce("chargebacks", [(b"any", withdrawal)])
    wait_for_frauds(0)
    assert "220" in cli(*status).out

    wait_for_metric(joiner, 'errors_total{reason="no_event"}', 1)
    wait_for(stream.errors, "the error record")
    assert cli(*tail).json["reason"] == "no_event"
    joiner.stop()
