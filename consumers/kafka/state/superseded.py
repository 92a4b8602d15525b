"""The labels that later ones replace. A rebuild never learns them, so it is exact for every model,
also for one that cannot unlearn."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import accumulate
from typing import Any, NamedTuple

import msgspec

from streamnb.consumers.kafka.clients.base import Partition, RecordBatch
from streamnb.consumers.kafka.state.exclusions import OnProgress, may_have_any
from streamnb.consumers.kafka.state.lineage import EMPTY
from streamnb.consumers.kafka.state.offset_ranges import Ranges, outside, union
from streamnb.consumers.kafka.state.replica import Replica
from streamnb.consumers.records.message import Message, is_labelled, label_name
from streamnb.consumers.serving.corrections import MOST_REMEMBERED, is_correction, key_of, undoing
from streamnb.consumers.serving.labels import FORGET, spelling_key

Spans = dict[Partition, range]
#: A message's id, or the digest of one that has none.
_Key = str | bytes


class LeftOut(NamedTuple):
    """The excluded labels that a later correction must not try to take back."""

    #: Those that this rebuild names,
    ranges: Mapping[Partition, Ranges]
    #: and those whose ids the old model remembered,
    ids: frozenset[str]
    #: but for these, of which nothing may remain.
    erased: frozenset[str]


class _Label(NamedTuple):
    """They sort in the order in which a rebuild learns them."""

    time: int
    partition: int
    offset: int
    label: Any
    replaces: Any
    is_excluded: bool
    is_refused: bool


class _Keys(set[_Key]):
    def __contains__(self, message: Any) -> bool:
        return super().__contains__(_key(message))


@contextmanager
def skipping_superseded(
    replica: Replica,
    spans: Spans,
    read: Callable[[Spans], Iterator[RecordBatch]],
    left_out: LeftOut,
    on_progress: OnProgress,
) -> Iterator[None]:
    """For a block in which the replica learns exactly the `spans`.

    It reads them once, and if they hold corrections a second time, for those messages' labels.
    """
    lineage, corrections = replica.lineage, replica.served.corrections
    search = _Search(replica, spans, read, on_progress)
    skipped: dict[int, Ranges] = defaultdict(list)
    superseding, held = _Keys(), {}
    to_remember = (search.ids_in(left_out.ranges) | left_out.ids) - left_out.erased
    histories, corrected = search.scan(to_remember)
    if others := corrected - to_remember:
        histories |= search.scan(others)[0]
    for key, labels in histories.items():
        labels.sort()
        counted = [each for each in labels if not (each.is_excluded or each.is_refused)]
        if lineage.origin != EMPTY and labels[0].replaces is not None:
            continue  # it corrects what the first model had learned, which only unlearning undoes
        final = _final(counted, isinstance(key, str), search.forgets)
        for _, number, offset in {each[:3] for each in counted} - {each[:3] for each in final}:
            skipped[number].append((offset, offset + 1))
        superseding.add(key)
        if key in to_remember and labels[-1:] != final[-1:]:
            held[key] = final[-1].label if final else None
    excluded = lineage.excluded
    numbers = {*excluded, *skipped}
    lineage.excluded = {n: union([*excluded.get(n, []), *skipped[n]]) for n in numbers}
    corrections.superseding = superseding
    yield
    lineage.excluded, corrections.superseding = excluded, ()
    for key, label in held.items():
        corrections.remember(key, label)


def _final(labels: list[_Label], has_id: bool, forgets: bool) -> list[_Label]:
    """A correction replaces the latest label of its id. Without one, there may be many messages
    with that content, so it replaces the latest that has the label that it names."""
    if forgets:
        after = [place + 1 for place, each in enumerate(labels) if each.label == FORGET]
        labels = labels[max(after, default=0) :]
    stacks: dict[str | None, list[_Label]] = defaultdict(list)

    def stack(label: Any) -> list[_Label]:
        return stacks[None if has_id else spelling_key(label_name(label))]

    for each in labels:
        if each.replaces is not None:
            del stack(each.replaces)[-1:]
        stack(each.label).append(each)
    return sorted(each for kept in stacks.values() for each in kept)


class _Search:
    def __init__(
        self,
        replica: Replica,
        spans: Spans,
        read: Callable[[Spans], Iterator[RecordBatch]],
        on_progress: OnProgress,
    ) -> None:
        self._replica, self._spans, self._read = replica, spans, read
        self._on_progress, self._processor = on_progress, replica.processor(0)
        #: Whether "forget" is for this search to apply, as the model is no spam filter any more.
        self.forgets = replica.lineage.had_spam_filter and not replica.served.is_spam_filter

    def ids_in(self, left_out: Mapping[Partition, Ranges]) -> set[_Key]:
        """Of the labels in those ranges, and at most as many as a model remembers."""
        ids: set[_Key] = set()
        for partition, span in self._spans.items():
            if not (ranges := left_out.get(partition)):
                continue
            around = range(max(span.start, ranges[0][0]), min(span.stop, ranges[-1][1]))
            for batch in self._read({partition: around}) if around else ():
                for offset, each in zip(batch.offsets, self._decode(batch), strict=True):
                    if is_labelled(each) and each.id is not None and _is_in(offset, ranges):
                        ids.add(_key(each))
                        if len(ids) == MOST_REMEMBERED:
                            return ids
        return ids

    def scan(self, keys: set[_Key]) -> tuple[dict[_Key, list[_Label]], set[_Key]]:
        """The labels of those messages, and the keys of all that are corrected."""
        found: dict[_Key, list[_Label]] = defaultdict(list)
        corrected: set[_Key] = set()
        latest: dict[int, int] = defaultdict(int)
        by_content = bytes in map(type, keys)
        done, total = 0, sum(map(len, self._spans.values()))
        for batch in self._read(self._spans):
            messages, number = self._decode(batch), batch.partition
            corrected.update(_key(messages[row]) for row in undoing(messages, self.forgets))
            if by_content or may_have_any(messages, keys):
                for key, label in self._labels(batch, messages, keys, latest[number], by_content):
                    found[key].append(label)
            latest[number] = max(latest[number], max(batch.timestamps, default=0))
            self._on_progress("Finding corrections", done := done + len(batch), total)
        return found, corrected

    def _labels(
        self, batch: RecordBatch, messages: list[Any], keys: set[_Key], since: int, by_content: bool
    ) -> Iterator[tuple[_Key, _Label]]:
        # Within a partition the offsets decide, even if its times go back.
        times = list(accumulate(batch.timestamps, max, initial=since))[1:]
        excluded = self._replica.lineage.excluded.get(batch.partition, [])
        for time, offset, each in zip(times, batch.offsets, messages, strict=True):
            if not is_labelled(each) or (each.id is None and not by_content):
                continue
            if (key := _key(each)) in keys and not self._forgets_by_itself(each):
                replaces = each.replaces if is_correction(each) else None
                state = _is_in(offset, excluded), bool(self._processor.check([each]).refusals)
                yield key, _Label(time, batch.partition, offset, each.label, replaces, *state)

    def _forgets_by_itself(self, message: Message) -> bool:
        return message.label == FORGET and self._replica.served.is_spam_filter

    def _decode(self, batch: RecordBatch) -> list[Any]:
        return self._replica.format.decode(batch.values, batch.keys, batch.headers)


def _is_in(offset: int, ranges: Ranges) -> bool:
    return not outside(offset, offset + 1, ranges)


def _key(message: Message) -> _Key:
    if message.id is not None:
        return key_of(message.id)
    content = message.text, message.email, message.features
    encoded = msgspec.json.encode(content, order="sorted")
    return hashlib.blake2b(encoded, digest_size=16).digest()
