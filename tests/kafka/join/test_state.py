"""The join's logic, without Kafka: seeded logs against a plain account of what each id is due."""

import contextlib
import random
import sqlite3
from collections import Counter, defaultdict

import pytest

from streamnb.consumers.kafka.join import entries
from streamnb.consumers.kafka.join.cache import Cache
from streamnb.consumers.kafka.join.entries import Event, Feedback, Forget, Rules
from streamnb.consumers.kafka.join.progress import Checkpoint
from streamnb.consumers.kafka.join.state import Ended, Labelled, Repeated, State, Unmatched
from streamnb.consumers.kafka.join.watermark import Watermark

WINDOW, CORRECTABLE = 10, 15
DEFAULTED, PLAIN = Rules(WINDOW, CORRECTABLE, "ok"), Rules(WINDOW, CORRECTABLE)


class Log:
    """One partition of the join log, with the state that it amounts to."""

    def __init__(self, rules):
        self.rules, self.records, self.outcomes = rules, [], []
        self.database = sqlite3.connect(":memory:")
        self.state, self.position = State(self.database), 0

    def add(self, id, time, read_at, label=None):
        parts = time, read_at, self.rules, "topic", 0, len(self.records), None, b"{}", None
        entry = Event(*parts) if label is None else Feedback(*parts, label)
        self.records.append((id, entries.encode(entry)))

    def ask_for_timeout(self, watermark, limit=1000):
        if timeout := self.state.timeout(watermark, self.rules, self.position, limit):
            self.records.append((None, entries.encode(timeout)))
        return timeout

    def read(self, count=10**6):
        stop = min(self.position + count, len(self.records))
        outcomes = apply(self.state, self.records, self.position, stop)
        self.position = stop
        self.outcomes += outcomes
        ended = [each.id for each in outcomes if isinstance(each, Ended)]
        self.records += [(id, entries.encode(Forget())) for id in ended]
        return outcomes

    def advance(self, watermark, limit=1000):
        while self.position < len(self.records) or self.ask_for_timeout(watermark, limit):
            self.read()

    def labels(self):
        """Each id's last label. Every one must replace the one before it."""
        labels = {}
        for each in self.outcomes:
            if isinstance(each, Labelled):
                assert each.replaces == labels.get(each.id) != each.label
                labels[each.id] = each.label
        return labels

    def unmatched(self):
        found = [entries.decode(each.entry) for each in self.outcomes if type(each) is Unmatched]
        return sorted((self.records[each.offset][0], each.time) for each in found)


def apply(state, records, start, stop):
    keys, values = ([each[part] for each in records[start:stop]] for part in (0, 1))
    return list(state.apply(range(start, stop), keys, values))


def contents(database):
    return [database.execute(f"SELECT * FROM {name}").fetchall() for name in ("events", "feedback")]


def history(rng):
    """(id, time, label) in no order. An event has no label, and an id's times all differ."""
    inputs = []
    for id in (b"%d" % number for number in range(60)):
        time = rng.randrange(100, 300)
        inputs += [(id, time, None)] * rng.choice([0, 1, 1, 1, 2])
        for delay in rng.sample(range(-14, 30), rng.choice([0, 0, 1, 1, 2, 4])):
            inputs += [(id, time + delay, rng.choice(["ok", "fraud", "abuse"]))] * rng.randint(1, 2)
    rng.shuffle(inputs)
    return inputs


def due(inputs, default):
    """The labels and the unmatched feedback, by the records' times alone."""
    events = {id: time for id, time, label in inputs if label is None}
    feedback = defaultdict(list)
    for id, time, label in inputs:
        if label:
            feedback[id].append((time, label))
    labels, unmatched = dict.fromkeys(events if default else (), default), []
    for id, reports in feedback.items():
        delays = [time - events.get(id, 10**9) for time, _ in reports]
        is_labelled = default or any(abs(delay) <= WINDOW for delay in delays)
        for delay, (time, label) in sorted(zip(delays, reports, strict=True)):
            if is_labelled and -WINDOW <= delay <= WINDOW + CORRECTABLE:
                labels[id] = label
            else:
                unmatched.append((id, time))
    return labels, sorted(unmatched)


@pytest.mark.parametrize("rules", [DEFAULTED, PLAIN], ids=["default", "no default"])
@pytest.mark.parametrize("is_backlog", [True, False], ids=["backlog", "live"])
def test_results_follow_the_records_times_and_not_their_order(rules, is_backlog):
    for seed in range(25):
        rng, log = random.Random(seed), Log(rules)
        inputs = history(rng)
        for id, time, label in inputs if is_backlog else sorted(inputs, key=lambda each: each[1]):
            if not is_backlog:
                log.advance(time, limit=rng.randint(1, 5))
            log.add(id, time, 1000 if is_backlog else time, label)
            if rng.random() < 0.05:
                log.read()
        log.advance(10_000, limit=7)

        assert (log.labels(), log.unmatched()) == due(inputs, rules.default), seed
        assert log.state.first_needed() is None
        # Each feedback has one fate.
        fates = Counter(each.kind for each in log.outcomes if isinstance(each, Labelled))
        repeats = [each for each in log.outcomes if isinstance(each, Repeated)]
        used = fates["feedback"] + fates["correction"] + len(log.unmatched())
        used += sum(each.number for each in repeats if each.kind == "feedback")
        assert used == sum(label is not None for _, _, label in inputs)


@pytest.mark.parametrize("seed", range(12))
def test_a_replay_of_what_is_needed_gives_the_same_state(seed):
    """Few ids, used again and again, under changing rules and with a reader that lags."""
    rng, log, cut = random.Random(seed), Log(DEFAULTED), 0
    for now in range(100, 500):
        if rng.random() < 0.03:
            log.rules = Rules(rng.choice([3, 10]), rng.choice([0, 15]), rng.choice(["ok", None]))
        for _ in range(rng.randrange(3)):
            label = rng.choice([None, None, "ok", "fraud"])
            log.add(b"%d" % rng.randrange(25), now - rng.choice([0, 0, 5, 40]), now, label)
        if rng.random() < 0.4:
            log.ask_for_timeout(now, limit=rng.randint(1, 6))
        log.read(rng.randrange(6))
        if now % 3 == 0:
            first = log.state.first_needed()
            start = log.position if first is None else first
            assert start >= cut
            cut, database = start, sqlite3.connect(":memory:")
            apply(State(database), log.records, start, log.position)
            assert contents(database) == contents(log.database)
    assert cut > log.position / 2


def test_an_old_event_still_waits_for_what_was_written_before_it_was_read():
    log = Log(DEFAULTED)
    log.add(b"a", time=5, read_at=1000)
    log.advance(1000)
    assert log.labels() == {}
    log.advance(1001)
    assert log.labels() == {b"a": "ok"}
    log.advance(1000 + CORRECTABLE)
    log.add(b"a", time=7, read_at=1000 + CORRECTABLE, label="fraud")
    log.read()
    assert log.labels() == {b"a": "fraud"}


def test_new_options_apply_to_the_events_that_wait():
    log = Log(Rules(1000, 0, "typo"))
    log.add(b"a", 2000, 2000)
    log.advance(2020)
    log.rules = DEFAULTED
    log.advance(2020)
    assert log.labels() == {b"a": "ok"}


def test_a_label_in_another_spelling_is_a_repeat():
    log = Log(PLAIN)
    for time, label in enumerate([None, "Fraud", " fraud", 1, "1", 1.0]):
        log.add(b"a", time, time, label)
    assert [each.label for each in log.read() if isinstance(each, Labelled)] == ["Fraud", 1]


def test_a_timeout_is_bounded_even_if_all_times_are_equal():
    log = Log(DEFAULTED)
    for number in range(100):
        log.add(b"%d" % number, 100, 100)
    log.read(90)
    for expected in 40, 40, 20:
        log.ask_for_timeout(111, limit=40)
        assert len(log.read()) == expected


def test_what_no_joiner_wrote_is_passed_over():
    log = Log(PLAIN)
    log.records += [(None, None), (b"a", b"{}"), (b"b", b"\x91\x09")]
    assert log.read() == []
    assert log.state.first_needed() is None


def test_the_watermark_waits_for_every_partition_and_moves_under_load():
    watermark, a, b = Watermark(), ("events", 0), ("feedback", 0)
    steps = [
        ({a: 5, b: 5}, {a: 5, b: 4}, None),
        ({a: 9, b: 9}, {a: 5, b: 5}, 0),
        ({a: 20, b: 9}, {a: 8, b: 9}, 0),
        ({a: 20, b: 9}, {a: 20, b: 9}, 3),
        ({a: 20, b: 9, ("feedback", 1): 1}, {a: 20, b: 9, ("feedback", 1): 0}, 3),
    ]
    for now, (ends, committed, expected) in enumerate(steps):
        watermark.observe(now, ends, committed)
        assert watermark.time == expected


@pytest.mark.parametrize(
    ("join_id", "checkpoint", "position"),
    [
        ("same", Checkpoint(None, 9, first_needed=0), 2),
        ("same", Checkpoint(None, 9, first_needed=3), 3),
        ("same", Checkpoint(None, 1, first_needed=0), 0),
        ("other", Checkpoint(None, 9, first_needed=0), 0),
        ("damaged", Checkpoint(None, 9, first_needed=0), 0),
    ],
    ids=["behind", "too old", "ahead", "of another join", "damaged"],
)
def test_a_cache_is_used_only_if_a_replay_can_go_on_from_it(
    tmp_path, join_id, checkpoint, position
):
    log, path = Log(PLAIN), tmp_path / "cache.db"
    for id in b"a", b"b", b"c":
        log.add(id, 1, 1)
    with contextlib.closing(Cache(path, "same")) as cache:
        cache.resume(Checkpoint(None, 0))
        apply(cache.state, log.records, 0, 2)
        cache.position = 2
        cache.commit()
        apply(cache.state, log.records, 2, 3)
        with contextlib.closing(Cache(path, "same")) as second:
            assert second.is_temporary
    if join_id == "damaged":
        path.write_bytes(b"no database" * 100)
    with contextlib.closing(Cache(path, join_id)) as cache:
        cache.resume(checkpoint)
        assert cache.position == position
        assert cache.state.held()["unlabelled"] == (2 if position == 2 else 0)
    assert path.stat().st_mode & 0o077 == 0
