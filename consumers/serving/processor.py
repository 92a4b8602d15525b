"""Messages in, predictions and refusals out. No I/O: the worker and the file commands share it."""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import compress
from typing import Any, NamedTuple, cast

from streamnb.consumers.records.columns import attributes, distinct, has_none, lengths, types
from streamnb.consumers.records.message import (
    MAX_ID_LENGTH,
    KeptMessage,
    Message,
    Reason,
    Refusal,
    is_labelled,
    short_id,
)
from streamnb.consumers.records.results import Results
from streamnb.consumers.serving.corrections import undoing
from streamnb.consumers.serving.inputs import read_inputs
from streamnb.consumers.serving.labels import FORGET, Labels, check_names
from streamnb.consumers.serving.model import ServedModel
from streamnb.consumers.serving.runner import Block, Events, Runner, stack
from streamnb.consumers.serving.unlearning import plan_unlearning
from streamnb.errors import EventError, SizeLimitError, WeightLimitError

Messages = Sequence[Message | Refusal]
_Learn = Callable[..., Results]

_MAX_DETAIL_LENGTH = 300


class _Rows(NamedTuple):
    """Usable messages, as columns."""

    positions: list[int]
    messages: list[Any]
    inputs: list[Any]
    labels: list[Any]

    def pick(self, rows: list[int]) -> _Rows:
        return _Rows(*([column[row] for row in rows] for column in self))


class _Pass(NamedTuple):
    """What is being done to a batch, and what has come of it so far."""

    scoring: bool
    learning: bool
    labelled: bool
    labels_optional: bool
    results: Results
    blocks: list[Block]
    checking: bool = False
    tuning: bool = True


class Processor:
    """Runs batches through a served model.

    A batch holds messages, and refusals from an earlier stage, which are passed on in their place.
    How a stream is cut into batches makes no difference to what is learned, predicted or refused.
    `classes` lists the only labels to accept; `explain` is the number of reasons to give.

    With `labels_optional`, as on a topic that events and labels share, a message without a label
    is only predicted, and not refused. `is_log` says that the labels come from a topic or a store,
    where a spam filter takes the label "forget". With `forgets`, any other model does too.
    """

    def __init__(
        self,
        served: ServedModel,
        *,
        classes: Sequence[Any] | None = None,
        explain: int = 0,
        is_log: bool = False,
        forgets: bool = False,
    ) -> None:
        self.served = served
        self._runner, self._untuned = Runner(served, explain), Runner(served, explain, tunes=False)
        forgets = forgets or (is_log and served.is_spam_filter)
        self._labels = Labels(served.limits.max_classes, classes, served.model.read_label, forgets)
        check_names(served.model.classes_)

    def predict_then_learn(self, batch: Messages, *, labels_optional: bool = False) -> Results:
        """Predicts each message and then learns it, and updates the rolling metrics."""
        results = self._process(batch, _Pass(True, True, True, labels_optional, Results(), []))
        model = self.served.model
        self.served.metrics.update(results, model.n_learned if model.gives_verdicts else None)
        return results

    def apply_log(
        self, batch: Messages, *, labels_optional: bool = False
    ) -> Iterator[tuple[int, Results]]:
        """`predict_then_learn` with corrections, in parts that each come with their first
        position. A correction or a "forget" is a part by itself, as it may take a class away."""
        return self._in_parts(batch, self.predict_then_learn, labels_optional)

    def check(self, batch: Messages) -> Results:
        """Predicts labelled messages, and refuses those that the model as it is would not learn.
        Changes nothing."""
        return self._process(batch, _Pass(True, False, True, False, Results(), [], checking=True))

    def learn(self, batch: Messages, *, labels_optional: bool = False) -> Results:
        """Leaves the model as `apply_log` would, and refuses the same labelled messages.
        One that would only be predicted is passed over."""
        whole = Results()
        for first, part in self._in_parts(batch, self._learn_plainly, labels_optional):
            whole.refusals += [(first + position, why) for position, why in part.refusals]
            whole.accepted += map(first.__add__, part.accepted) if first else part.accepted
            whole.ids += part.ids
            whole.labels += part.labels
        whole.classes = self.served.model.classes_
        return whole

    def predict(
        self, batch: Messages, *, replayed: bool = False, labels_optional: bool = False
    ) -> Results:
        """Changes nothing. `replayed` is for labels that the model has already been through."""
        if len(batch) == 1 and not replayed and (results := self._predict_alone(batch)):
            return results
        results = Results(replayed=replayed)
        return self._process(batch, _Pass(True, False, replayed, labels_optional, results, []))

    def unseen_share(self, batch: Messages) -> float | None:
        """The share of the messages' features that the model has never learned."""
        return self._runner.unseen_share([x for x in self._inputs(batch) if type(x) is not Refusal])

    def _learn_plainly(self, batch: Messages, *, labels_optional: bool) -> Results:
        return self._process(batch, _Pass(False, True, True, labels_optional, Results(), []))

    def _in_parts(
        self, batch: Messages, learn: _Learn, labels_optional: bool
    ) -> Iterator[tuple[int, Results]]:
        start = 0
        for stop in [*undoing(batch, self._labels.forgets), len(batch)]:
            if start < stop:
                results = learn(batch[start:stop], labels_optional=labels_optional)
                self.served.corrections.follow(results)
                yield start, results
            if stop < len(batch):
                yield stop, self._replace(cast(Message, batch[stop]), learn, labels_optional)
            start = stop + 1

    def _replace(self, message: Message, learn: _Learn, labels_optional: bool) -> Results:
        """The new label is learned first, so that its refusal leaves everything as it was."""
        served, labels = self.served, self._labels
        (x,), earlier = self._inputs([message]), served.corrections.earlier_label(message)
        labels.follow(served.model.classes_)
        old, new = labels.meaning(earlier, True), labels.meaning(message.label, True)
        is_forget = labels.forgets and message.label == FORGET
        undo: Callable[[], object] | None = None
        if is_forget and served.is_spam_filter:
            undo = partial(served.model.forget_one, x, id=message.id)
        elif labels.is_known(old) and type(x) is not Refusal:
            if old == new:
                return self.check([message])
            undo = plan_unlearning(served, x, old, message)
        if undo:
            # The model has seen the message, so its score says nothing to the metrics or a tuner.
            work = _Pass(True, True, True, labels_optional, Results(), [], tuning=False)
            results = self._process([message], work)
        else:
            results = learn([message], labels_optional=labels_optional)
        if results.accepted and (is_forget or new is not None):
            if undo:
                undo()
            if is_forget and served.is_spam_filter:  # it knows by itself
                served.corrections.forget(message.id)
            elif undo or not is_forget:
                served.corrections.remember(message.id, new)
        elif labels.is_known(old):
            served.corrections.remember(message.id, old)
        return results

    def _predict_alone(self, batch: Messages) -> Results | None:
        """For one good message, keeping track of rows would cost several times its prediction."""
        (message,), (x,), model = batch, self._inputs(batch), self.served.model
        if isinstance(message, Refusal) or type(x) is Refusal or type(message) is KeptMessage:
            return None
        if message.joined or not (outcome := self._runner.score_at_once(x)):
            return None
        return Results(
            accepted=[0],
            ids=[short_id(message.id)],
            classes=model.classes_,
            probabilities=outcome.probabilities,
            known_classes=outcome.n_classes,
            learned=outcome.n_learned,
            verdicts=outcome.verdicts,
            alpha=model.alpha,
            min_count=model.min_count,
            thresholds=self.served.settings.thresholds,
            ignored_labels=int(message.label is not None),
        )

    def _process(self, batch: Messages, work: _Pass) -> Results:
        model, results = self.served.model, work.results
        results.alpha, results.min_count = model.alpha, model.min_count
        rows = self._usable(batch, work)
        if work.labelled:
            self._run_labelled(rows, work)
        else:
            results.ignored_labels = len(rows.labels) - rows.labels.count(None)
            self._run(rows, work)
        results.refusals.sort(key=operator.itemgetter(0))
        results.classes, results.thresholds = model.classes_, self.served.settings.thresholds
        results.probabilities = stack(work.blocks, results.classes)
        if work.labels_optional and self._labels.forgets and has_none(results.labels):
            rows_of = enumerate(zip(results.accepted, results.labels, strict=True))
            results.forgetting = [
                i for i, (at, y) in rows_of if y is None and is_labelled(batch[at])
            ]
        if work.scoring and KeptMessage in types(batch):
            results.kept = [getattr(batch[i], "kept", None) for i in results.accepted]
        has_labels = work.labelled or results.ignored_labels
        if work.scoring and has_labels and any(attributes(rows.messages, "joined")):
            results.joined = list(map(bool, attributes(results.of_rows(batch), "joined")))
        return results

    def _usable(self, batch: Messages, work: _Pass) -> _Rows:
        positions, messages = list(range(len(batch))), list(batch)
        if work.labels_optional and not work.scoring:
            positions = [i for i in positions if is_labelled(batch[i]) or type(batch[i]) is Refusal]
            messages = [batch[i] for i in positions]
        inputs = self._inputs(messages)
        rows = _Rows(positions, messages, inputs, inputs)
        if Refusal in types(inputs):
            refused = [type(each) is Refusal for each in inputs]
            work.results.refusals.extend(compress(zip(positions, inputs, strict=True), refused))
            rows = rows.pick([row for row, is_refused in enumerate(refused) if not is_refused])
        return rows._replace(labels=attributes(rows.messages, "label"))

    def _inputs(self, batch: Messages) -> list[Any]:
        return read_inputs(self.served.input, batch, _refusal)

    def _run_labelled(self, rows: _Rows, work: _Pass) -> None:
        """A new class changes what the labels after it mean, so the batch is cut after each."""
        model, labels, given = self.served.model, self._labels, rows.labels
        labels.follow(model.classes_)
        rows = rows._replace(labels=labels.read(given, work.labels_optional))
        if all(map(labels.is_known, distinct(rows.labels).keys() - {None})):
            self._run(rows, work)
            return
        waiting, changed = [], False
        for row, label in enumerate(rows.labels):
            if changed:
                label = rows.labels[row] = labels.meaning(given[row], work.labels_optional)
            if isinstance(label, Refusal):
                work.results.refusals.append((rows.positions[row], label))
                continue
            waiting.append(row)
            if label is None or labels.is_known(label):
                continue
            if work.checking:
                changed |= labels.expect(label)
            elif work.learning:
                self._run(rows.pick(waiting), work)
                waiting = []
                changed |= labels.follow(model.classes_)
        self._run(rows.pick(waiting), work)

    def _run(self, rows: _Rows, work: _Pass) -> None:
        if not rows.positions:
            return
        results, ids = work.results, attributes(rows.messages, "id")
        events = Events(rows.inputs)
        if work.learning or work.checking:
            events = Events(rows.inputs, rows.labels, _weights(rows.messages), ids)
        sampling = work.scoring and not (work.checking or results.replayed)
        runner = self._runner if work.tuning else self._untuned
        outcome, explanations = runner.run(events, work.scoring, not work.checking, sampling)
        errors = outcome.errors
        results.refusals += [(rows.positions[row], _refusal(errors[row])) for row in errors]
        kept = [row not in errors for row in range(len(ids))] if errors else None

        def accepted(column: list[Any]) -> Iterable[Any]:
            return compress(column, kept) if kept else column

        results.accepted += accepted(rows.positions)
        are_short = lengths(ids)[1] <= MAX_ID_LENGTH
        results.ids += accepted(ids) if are_short else map(short_id, accepted(ids))
        if work.labelled:
            results.labels += accepted(rows.labels)
        if work.scoring:
            probabilities = outcome.probabilities[kept] if kept else outcome.probabilities
            work.blocks.append(Block(probabilities, self.served.model.classes_))
            results.verdicts += accepted(outcome.verdicts)
            results.explanations += accepted(explanations)
            results.known_classes += accepted(outcome.n_classes)
            results.learned += accepted(outcome.n_learned)
        errors.clear()  # their tracebacks lead back here, and would hold the batch in memory


def _refusal(error: BaseException) -> Refusal:
    if isinstance(error, SizeLimitError):
        remedy = "a --max-features over 1,000,000 raises that limit in proportion"
        return Refusal(Reason.MODEL_FULL, f"{error}; {remedy}")
    if isinstance(error, WeightLimitError):
        return Refusal(Reason.REFUSED_BY_MODEL, f"{error}; --max-weight raises that limit")
    if isinstance(error, EventError):
        return Refusal(Reason.REFUSED_BY_MODEL, str(error)[:_MAX_DETAIL_LENGTH])
    # Only the type: what other code says of its input may quote the message.
    return Refusal(Reason.REFUSED_BY_MODEL, f"the model raised {type(error).__name__}")


def _weights(messages: list[Message]) -> list[float] | None:
    weights = attributes(messages, "weight")
    if weights.count(None) == len(weights):
        return None
    return [1.0 if weight is None else weight for weight in weights]
