from streamnb.consumers.kafka.clients.base import POLL_RECORDS
from streamnb.consumers.kafka.worker.poll_size import PollSize


def test_polls_shrink_for_a_slow_model_and_not_for_a_trickle():
    size = PollSize()
    size.note(size.records, size.records * 5e-6)
    size.note(1, 0.001)
    assert size.records == POLL_RECORDS
    size.note(POLL_RECORDS, POLL_RECORDS * 0.001)
    assert size.records * 0.001 < 0.2
