"""A rebuild that is cut short at any write, rivals, and workers that have not heard of it."""

import contextlib
import itertools
import signal

import pytest

from streamnb.consumers.errors import UserError
from streamnb.consumers.kafka.clients.cluster import Cluster
from streamnb.consumers.kafka.clients.writer import CompactedWriter
from streamnb.consumers.kafka.state.recovery import load_snapshot
from streamnb.consumers.kafka.state.snapshot_writer import capture
from streamnb.consumers.kafka.state.snapshots import SnapshotTopic
from streamnb.model_file import pieces
from tests.kafka.processes import only_error, wait_for
from tests.kafka.state.test_rebuild import rebuild, spoil, trained_file
from tests.kafka.stream import assert_learned_once


class Killed(BaseException):
    pass


@contextlib.contextmanager
def before_write(number, action):
    """Runs `action` once, just before that write to a compacted topic."""
    write, writes = CompactedWriter.write, itertools.count()

    def intercepted(self, records):
        if next(writes) == number:
            action()
        write(self, records)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(CompactedWriter, "write", intercepted)
        yield


def test_a_rebuild_killed_before_any_write_leaves_the_old_model_or_the_whole_new_one(stream):
    spoil(stream)
    path, trained = trained_file(stream)
    worker, seen = stream.run(), []

    def kill():
        raise Killed

    for number in itertools.count():
        with before_write(number, kill), contextlib.suppress(Killed):
            rebuild(stream, offsets=[(0, 100, 149)], start_from=path)
            break
        seen.append(stream.export().n_learned)
        wait_for(lambda: stream.ask(text="w1")["model"]["learned"] == seen[-1], "the worker")
    assert seen == [250] * (len(seen) - 1) + [240] and len(seen) > 5
    assert_learned_once(stream.export(), trained + stream.labels)
    assert (
        len({key[:32] for key in stream.snapshot_records() if b"/" in key}) == 2
    )  # with its origin
    assert worker.is_running


def test_of_two_rebuilds_at_once_none_succeeds_and_is_then_undone(stream):
    spoil(stream)
    left_out, outcomes = set(), []
    for number in range(5):
        own, rivals = 2 * number, 2 * number + 1
        with before_write(number, lambda n=rivals: rebuild(stream, offsets=[(0, n, n)])):
            try:
                rebuild(stream, offsets=[(0, own, own)])
                outcomes.append("both")
                left_out |= {own, rivals}
            except UserError as error:
                assert "Another rebuild" in str(error)
                outcomes.append("the rival")
                left_out.add(rivals)
        model = stream.export()
        gone = {n for n in range(10) if not model.explain_one(f"only{n}").features[f"only{n}"]}
        assert (gone, model.n_learned) == (left_out, 250 - len(left_out))
    assert outcomes == ["the rival"] * 4 + ["both"]


def test_a_late_snapshot_of_an_earlier_generation_never_counts_and_is_removed(stream):
    spoil(stream)
    with contextlib.closing(Cluster(stream.connection, stream.topics.group)) as cluster:
        topic = SnapshotTopic(cluster, stream.topics.snapshots)
        captured, manifest = capture(load_snapshot(cluster, topic).replica())
        rebuild(stream, offsets=[(0, 100, 149)])
        manifest.progress = 10**6, 0
        topic.save(pieces(captured), manifest)
    assert_learned_once(stream.export(), stream.labels)
    assert not any(b"only1000" in value for value in stream.snapshot_records().values())


def test_a_damaged_generation_does_not_bring_back_the_first_snapshot(stream):
    spoil(stream, "--from", trained_file(stream)[0])
    rebuild(stream, offsets=[(0, 100, 149)])
    newest = [key for key in stream.snapshot_records() if key.endswith(b"/0")][-1]
    stream.produce(stream.topics.snapshots, [(newest, b"rubbish")])
    assert "No snapshot" in only_error(stream.command("status"))


@pytest.mark.both_clients
def test_a_worker_frozen_through_two_rebuilds_switches_when_it_wakes(stream):
    spoil(stream)
    worker = stream.run("--snapshot-interval", 0.1)
    worker.signal(signal.SIGSTOP)
    stream.send_labels(50)
    rebuild(stream, offsets=[(0, 100, 119)])
    rebuild(stream, offsets=[(0, 120, 149)])
    worker.signal(signal.SIGCONT)
    worker.wait_for_log("Switched to generation 2")
    stream.settle()
    worker.stop()
    assert not stream.unanswered()
    assert_learned_once(stream.export(last_snapshot=True), stream.labels)
