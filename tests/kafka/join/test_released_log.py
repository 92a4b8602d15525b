"""The join log and its progress as release 0.2.0 wrote them. These records are never changed."""

import msgspec
import pytest

from streamnb.consumers.kafka.join import entries
from streamnb.consumers.kafka.join.entries import Event, Feedback, Forget, Rules, Timeout
from streamnb.consumers.kafka.join.progress import Checkpoint, Layout, checkpoint_record
from streamnb.consumers.kafka.state.snapshots import Committed

STORED_RULES = [10, 15, "ok", True]
RULES = Rules(window=10, correctable=15, default="ok", is_case_sensitive=True)
STORED_INPUT = [5, 6, STORED_RULES, "t", 1, 2, b"k", b"{}", [["h", b"v"]]]
INPUT = {"time": 5, "read_at": 6, "rules": RULES, "topic": "t", "partition": 1, "offset": 2}
INPUT |= {"key": b"k", "value": b"{}", "headers": [("h", b"v")]}


@pytest.mark.parametrize(
    ("stored", "entry"),
    [
        ([0, *STORED_INPUT], Event(**INPUT)),
        ([1, *STORED_INPUT, "fraud"], Feedback(**INPUT, label="fraud")),
        (
            [2, STORED_RULES, 9, [5, 0], None, [6, 1]],
            Timeout(RULES, below=9, unlabelled=(5, 0), labelled=None, unmatched=(6, 1)),
        ),
        ([3], Forget()),
    ],
)
def test_an_entry(stored, entry):
    assert entries.decode(msgspec.msgpack.encode(stored)) == entry


def test_the_progress():
    stored = b"""{"version":1,"id":"j","log_id":"l","log_partitions":3,"labels_partitions":4,
        "start":{"t":{"topic_id":"i","offsets":{"0":7}}}}"""
    start = {"t": Committed("i", {0: 7})}
    assert msgspec.json.decode(stored, type=Layout) == Layout(1, "j", "l", 3, 4, start)
    checkpoint = msgspec.json.decode(
        b'{"topic_id":"i","offset":9,"first_needed":2}', type=Checkpoint
    )
    assert checkpoint == Checkpoint("i", offset=9, first_needed=2)
    assert checkpoint_record(("t", 1), checkpoint)[0] == b"t/1"
