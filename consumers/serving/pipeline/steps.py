"""The steps of a river pipeline that stand in front of the model."""

import contextlib
import copy
from collections.abc import Iterator
from typing import Any

from river import base, compose

from streamnb.consumers.errors import UserError
from streamnb.consumers.serving.pipeline.state import UnsupportedState, dump_state, load_state
from streamnb.errors import EventValueError, is_caused_by_input

# A rollback replays up to this many events; saving a rollback point copies all the state.
_MOST_REPLAYED = 2048
_MOST_CHARACTERS = 1 << 23  # in those events together, which are held until then


class _Collector(base.Classifier):
    """Stands in the model's place, to catch what the steps would hand it."""

    def __init__(self) -> None:
        self.collected: list[Any] = []

    def learn_one(self, x: Any, y: Any, w: float = 1.0) -> None:
        self.collected.append(x)


class PipelineSteps:
    """Runs the steps as a river pipeline would, keeps their state, and can take an event back."""

    def __init__(self, steps: list[tuple[str, Any]]) -> None:
        #: The steps and their parameters, as plain data.
        self.description = {name: _describe(step) for name, step in steps}
        self._steps = dict(steps)
        self._templates = {}
        for name, step in steps:
            with _keeping(name):
                self._templates[name] = copy.deepcopy(step)
        self._collector = _Collector()
        self._pipeline = compose.Pipeline(*steps, self._collector)
        # Short at first, so that state which cannot be kept comes to light early.
        self._journal_limit = 1
        self._save_rollback_point()

    def state(self) -> dict[str, Any]:
        state = {}
        for name, step in self._steps.items():
            with _keeping(name):
                state[name] = dump_state(step, self._templates[name], set())
        return state

    def restore(self, state: dict[str, Any]) -> None:
        self._load(state)
        self._save_rollback_point()

    def _load(self, state: dict[str, Any]) -> None:
        try:
            for name, step in self._steps.items():
                if load_state(state[name], step) is not step:
                    raise UnsupportedState("the state of something else")
        except Exception as error:
            raise UserError(
                f"the stored state does not fit the pipeline's step {name}: {error!r}"
            ) from error

    def transform(self, x: Any) -> Any:
        with _refusing():
            return self._pipeline.transform_one(copy.copy(x))

    @contextlib.contextmanager
    def learning(self, x: Any, y: Any, w: float | None) -> Iterator[list[Any]]:
        """Teaches the steps, and gives what the model is to learn: one event, or none if a filter
        dropped it. If a step or the block raises, the steps are left as they were."""
        try:
            with _refusing():
                collected = self._teach(x, y, w)
            yield collected
        except BaseException:
            self._load(self._rollback_point)
            for event in self._journal:
                self._teach(*event)
            if self._journal:  # so that the next rollback replays none of them
                self._save_rollback_point()
            raise
        self._journal.append((x, y, w))
        self._journal_size += len(repr(x))
        if len(self._journal) >= self._journal_limit or self._journal_size > _MOST_CHARACTERS:
            self._journal_limit = min(2 * self._journal_limit, _MOST_REPLAYED)
            self._save_rollback_point()

    def _teach(self, x: Any, y: Any, w: float | None) -> list[Any]:
        self._collector.collected = []
        # A step may change its input in place, and the journal needs the original.
        self._pipeline.learn_one(copy.copy(x), y, **({} if w is None else {"w": w}))
        return self._collector.collected

    def _save_rollback_point(self) -> None:
        self._rollback_point = self.state()
        self._journal: list[tuple[Any, Any, float | None]] = []
        self._journal_size = 0


@contextlib.contextmanager
def _keeping(name: str) -> Iterator[None]:
    try:
        yield
    except (UnsupportedState, TypeError, RecursionError) as error:
        cause = f"it holds {error}" if isinstance(error, UnsupportedState) else error
        raise UserError(
            f"the state of the pipeline's step {name} cannot be kept across restarts: {cause}"
        ) from error


@contextlib.contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        if not is_caused_by_input(error):
            raise
        # Only the type: what a step says of its input may quote the message.
        raise EventValueError(f"a step of the pipeline raised {type(error).__name__}") from error


def _describe(value: Any) -> Any:
    """The same in every process, which a repr with addresses or a set's order is not."""
    if value is None or isinstance(value, bool | int | str):
        return value
    if isinstance(value, float):
        return repr(float(value))  # NaN must equal itself
    if isinstance(value, compose.Pipeline):
        return _describe(list(value.steps.values()))
    if isinstance(value, compose.TransformerUnion | compose.TransformerProduct):
        return [type(value).__name__, _describe(list(value.transformers.values()))]
    if isinstance(value, base.Base):
        try:
            return [type(value).__name__, _describe(value._get_params())]
        except AttributeError:  # a step need not keep its arguments under their own names
            return type(value).__name__
    if isinstance(value, dict):
        return {str(key): _describe(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(_describe, value), key=repr)
    if isinstance(value, list | tuple):
        return list(map(_describe, value))
    return getattr(value, "__name__", type(value).__name__)
