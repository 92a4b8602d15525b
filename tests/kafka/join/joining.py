"""Joiners on a test's stream, and the labels that they write."""

import json

from tests.kafka.processes import WorkerProcess, wait_for


def start_joiner(stream, *flags):
    arguments = [*stream.flags, "--session-timeout", 3, "--log-format=text", *flags]
    log_path = stream.folder / f"{stream.name}-{len(stream.workers)}.log"
    stream.workers.append(WorkerProcess(arguments, log_path, command="join"))
    return stream.workers[-1]


def write(stream, role, rows, **options):
    """Without keys, so that an event and its feedback are in unrelated partitions."""
    values = (row if isinstance(row, bytes) else json.dumps(row).encode() for row in rows)
    stream.produce(f"{stream.name}.{role}", [(None, value) for value in values], **options)


def last_labels(stream):
    """By id. Each record must replace the one before it, which rules out any repeat."""
    labels = {}
    for record in stream.records(stream.topics.labels):
        row = json.loads(record.value())
        assert row.get("replaces") == labels.get(str(row["id"])) != row["label"], row
        labels[str(row["id"])] = row["label"]
    return labels


def wait_for_labels(stream, expected):
    wait_for(lambda: expected.items() <= last_labels(stream).items(), "the labels", pause=0.2)
    assert last_labels(stream) == expected


def wait_for_metric(joiner, name, value):
    wait_for(lambda: joiner.metrics()[f"streamnb_{name}"] == value, f"{name} to be {value}")
