"""Takes back the label that a correction replaces, as far as the model allows."""

from collections.abc import Callable
from functools import partial
from typing import Any

from streamnb.consumers.records.message import Message
from streamnb.consumers.serving.model import ServedModel
from streamnb.engine.membership import may_hold
from streamnb.errors import is_caused_by_input
from streamnb.kinds import class_of
from streamnb.spam.reports import MOST_REPORTS

# No report has it, so the spam filter does not take the correction for the report to unlearn.
_NO_REPORT = "\0"


def plan_unlearning(
    served: ServedModel, x: Any, y: Any, correction: Message
) -> Callable[[], None] | None:
    """What to call once the new label is learned, or None if the model cannot have learned `y`."""
    model, w = served.model, 1 if correction.weight is None else correction.weight
    own, usual = type(model), class_of(model.kind)
    if model.half_life is not None:
        return _nothing
    if own.learn_one is not usual.learn_one and own.unlearn_one is usual.unlearn_one:
        return _nothing  # only the subclass knows what it made of the event
    try:
        event = served.steps.transform(x) if served.steps else x
        if model.gives_verdicts:
            is_named = correction.id is not None or correction.text is None
            return partial(_unlearn_report, model, event, y, w, is_named, model.n_learned)
        if own.unlearn_one is usual.unlearn_one and not may_hold(model._engine, event, y, w):
            return None
    except BaseException as error:
        if not is_caused_by_input(error):
            raise
        return None  # learning it will refuse it
    return partial(_unlearn, model, event, y, w)


def _nothing() -> None:
    pass


def _unlearn(model: Any, event: Any, y: Any, w: float, **more: Any) -> None:
    try:
        model.unlearn_one(event, y, *(() if w == 1 else (w,)), **more)
    except BaseException as error:  # a subclass may decline, and every replica then goes on alike
        if not is_caused_by_input(error):
            raise


def _unlearn_report(model: Any, event: Any, y: Any, w: float, is_named: bool, before: int) -> None:
    """The filter corrects a report that it remembers by itself, and then counts no new one."""
    if model.n_learned > before and not (is_named and before <= MOST_REPORTS):
        _unlearn(model, event, y, w, id=_NO_REPORT if is_named else None)
