"""Corrections on a topic of several partitions."""

import msgspec

import streamnb
from streamnb.consumers.kafka import RebuildOptions, rebuild_model
from tests.library.streams import assert_alike
from tests.serving.corrected_logs import corrected_log, plain_loop


def test_a_worker_and_a_rebuild_end_with_the_last_labels(stream, tmp_path):
    log, final = corrected_log("gaussian", 5, size=300)
    worker = stream.run("--partitions", 3, model="gaussian")
    partitions = stream.partitions(stream.topics.labels)
    for place, number in enumerate(partitions):
        rows = [msgspec.to_builtins(each) for each in log if each.id % len(partitions) == place]
        stream.send(stream.topics.labels, rows, partition=number)
    stream.settle()
    worker.stop()
    assert len(partitions) > 1 and not stream.errors()
    expected, path = plain_loop(streamnb.GaussianNB(), final), tmp_path / "exported.model"
    stream.succeed("export", "-o", path)
    assert_alike(streamnb.load(path), expected, "gaussian")
    report = rebuild_model(stream.connection, stream.topics, RebuildOptions())
    assert (report["after"]["learned"], report["excluded"]) == (len(final), 0)
    stream.succeed("export", "-o", path)
    assert_alike(streamnb.load(path), expected, "gaussian")
