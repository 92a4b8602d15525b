import json

from streamnb.consumers.records import predictions
from streamnb.consumers.records.message import Message
from tests.serving.helpers import processor, records


def test_predictions_with_many_long_class_names_come_in_bounded_parts(monkeypatch):
    batch = [Message(f"w{i}", "\x01" * 250 + str(i), id=i) for i in range(40)]
    batch[7] = Message()
    results, sources = processor(explain=2).predict_then_learn(batch), list(range(40))
    whole = records(results, sources)
    monkeypatch.setattr(predictions, "PART_BYTES", 200_000)
    parts = list(predictions.encode_parts(results, sources))
    assert len(parts) > 5
    assert max(sum(map(len, part)) for part in parts) <= 200_000
    assert [json.loads(record) for part in parts for record in part] == whole
    assert [record["source"] for record in whole] == [record["id"] for record in whole]
