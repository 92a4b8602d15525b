"""The settings that change while a model is served."""

import contextlib
from collections.abc import Iterable, Mapping
from typing import Any

import streamnb
from streamnb.consumers.errors import BadSetting, UserError
from streamnb.consumers.records.message import label_name
from streamnb.consumers.serving.labels import MAX_LABEL_LENGTH, by_spelling, spelling_key
from streamnb.spam.labels import CLASSES

AUTO = "auto"
# For each setting that can be tuned, the tuner's argument that holds its grid.
_GRIDS = {"alpha": "alphas", "min_count": "min_counts"}
NAMES = (*_GRIDS, "prior", "spam_threshold", "ham_threshold")
#: Each class has a setting of its own, such as `threshold.fraud`. It is served, not the model's.
THRESHOLD = "threshold"
_OFF = "off"
_LONGEST_VALUE = 100


def class_of_threshold(name: str) -> str | None:
    """None for any other setting."""
    prefix, dot, label = name.partition(".")
    return label if dot and prefix == THRESHOLD else None


def parse_setting(model: Any, name: str, value: str | bytes) -> float | str | None:
    """A setting's value from its text, with or without JSON's quotes, by the rules of a model or
    its class; None for a threshold that is off. Raises ValueError."""
    text = value.decode(errors="replace") if isinstance(value, bytes) else value
    text = text.strip().strip('"').lower()
    if (label := class_of_threshold(name)) is not None:
        return _parse_threshold(model, label, text)
    if name not in NAMES:
        names = f"{', '.join(NAMES)}, {THRESHOLD}.CLASS"
        raise ValueError(f"there is no such setting; there are {names}")
    if name not in model._live_rules():
        raise ValueError(f"a {model.kind} model has no {name}")
    if name in _GRIDS and text == AUTO:
        return AUTO
    try:
        parsed: float | str = float(text)
    except ValueError:
        parsed = text[:_LONGEST_VALUE]
    return model._live_rules()[name](name, parsed)


def _parse_threshold(model: Any, label: str, text: str) -> float | None:
    if not (0 < len(label) <= MAX_LABEL_LENGTH and label == label.encode(errors="ignore").decode()):
        raise ValueError(f"a threshold needs a class of 1 to {MAX_LABEL_LENGTH} characters")
    if model.gives_verdicts and label not in CLASSES:
        raise ValueError(f"the spam filter's classes are {' and '.join(CLASSES)}, not {label!r}")
    if text == _OFF:
        return None
    with contextlib.suppress(ValueError):
        if 0 < float(text) <= 1:
            return float(text)
    raise ValueError(
        f"the threshold of {label!r} must be a probability above 0 and at most 1, or {_OFF}, "
        f"not {text[:_LONGEST_VALUE]!r}"
    )


def by_class(changes: Mapping[str, Any], overridden: Iterable[str]) -> dict[str, Any]:
    """With a setting for each class in place of `threshold`, which may hold a mapping of classes,
    or None to reset those among `overridden`."""
    changes = dict(changes)
    given = changes.get(THRESHOLD, "")
    if given is None:
        each = dict.fromkeys(name for name in overridden if class_of_threshold(name))
    elif isinstance(given, Mapping):
        each = {f"{THRESHOLD}.{label_name(label)}": value for label, value in given.items()}
    else:
        return changes
    del changes[THRESHOLD]
    return each | changes


def check_settings(model: Any, changes: Mapping[str, Any]) -> None:
    """Raises BadSetting unless all suit a model or its class. None resets a setting."""
    try:
        for name, value in changes.items():
            if value is not None or not (name in NAMES or class_of_threshold(name)):
                parse_setting(model, name, str(value))
    except ValueError as error:
        raise BadSetting(f"Nothing was changed: {error}.") from None


def _updated(stored: dict[str, Any], found: dict[str, Any]) -> dict[str, Any]:
    """A program may have loaded the model, changed its settings and saved it. Those then hold."""
    changed = [name for name, value in found["values"].items() if value != stored["values"][name]]
    if not changed:
        return stored
    parts = ("start", "initial", "values")
    state = {part: stored[part] | {name: found[part][name] for name in changed} for part in parts}
    return state | {"tuner": stored["tuner"] | found["tuner"]}


class Settings:
    """A model's initial settings, what overrides them, and the tuner while any of them is "auto".

    `learner` is what to learn and predict with: the model, or the tuner around it.
    """

    def __init__(self, learner: Any, state: dict[str, Any] | None = None) -> None:
        self.learner = learner
        self.model: Any = learner.model if isinstance(learner, streamnb.AutoTune) else learner
        found = self._found_state()
        state = _updated(state, found) if state else found
        # Where tuning starts from, and the arguments of the user's own tuner.
        self._start: dict[str, Any] = state["start"]
        self._tuner: dict[str, Any] = state["tuner"]
        #: What holds for each setting that nothing overrides.
        self.initial: dict[str, Any] = state["initial"]
        #: What holds now: a value, or "auto".
        self.values: dict[str, Any] = state["values"]
        #: Why each override that was last given is being ignored.
        self.problems: dict[str, str] = {}
        self._thresholds = _thresholds(self.values)

    @property
    def current(self) -> dict[str, Any]:
        """The values in use; for a setting on "auto", the tuner's choice."""
        values = self.values.items()
        return {name: getattr(self.model, name) if name in NAMES else v for name, v in values}

    @property
    def thresholds(self) -> dict[str, float]:
        """By class name. Like a label, a threshold finds its class in any letter case."""
        given = self._thresholds
        if not given or given.keys() <= set(names := list(map(label_name, self.model.classes_))):
            return given
        spelled = by_spelling(names)
        others = {spelled.get(spelling_key(y), y): p for y, p in given.items() if y not in names}
        return others | {label: p for label, p in given.items() if label in names}

    @property
    def names(self) -> set[str]:
        """Those that may have an override."""
        return {*self.initial, *self.values, *self.problems}

    @property
    def warnings(self) -> list[str]:
        """A class that the model does not know may be yet to come, or a typo."""
        unknown = sorted(self.thresholds.keys() - map(label_name, self.model.classes_))
        return [f"The model knows no class {y!r}, so its threshold does nothing." for y in unknown]

    def seed(self, initial: Mapping[str, Any]) -> None:
        """Makes the values in force, with these flags on top, the initial ones.

        Raises UserError for a flag that is invalid.
        """
        self.initial = self.values
        values, problems = self._resolve({name: str(value) for name, value in initial.items()})
        for name, problem in problems.items():
            raise UserError(f"--{name.partition('.')[0].replace('_', '-')}: {problem}")
        self._use(values)
        self.initial = values

    def apply(self, overrides: Mapping[str, bytes | str | None]) -> bool:
        """Puts the control topic into force, and says whether that changed anything.

        `overrides` is the latest value of every key, not just of those that changed. A setting
        that is missing, None or invalid returns to its initial value.
        """
        values, self.problems = self._resolve(overrides)
        changed = values != self.values
        self._use(values)
        return changed

    def state(self) -> dict[str, Any]:
        """Plain data that the constructor takes back."""
        return {
            "start": self._start,
            "tuner": self._tuner,
            "initial": self.initial,
            "values": self.values,
        }

    def _found_state(self) -> dict[str, Any]:
        """The state that the model and its tuner, if it has one, show by themselves."""
        learner, live = self.learner, self.model._mutable_attributes
        tuned = learner is not self.model
        tuner = {name: getattr(learner, name) for name in _GRIDS.values()} if tuned else {}
        tuner = {name: list(grid) for name, grid in tuner.items() if len(grid) > 1}
        fixed = {name: getattr(self.model, name) for name in NAMES if name in live}
        initial = fixed | {name: AUTO for name, grid in _GRIDS.items() if grid in tuner}
        if tuned:
            tuner["half_life"] = learner.half_life
        return {"start": fixed, "initial": initial, "values": initial, "tuner": tuner}

    def _resolve(
        self, overrides: Mapping[str, bytes | str | None]
    ) -> tuple[dict[str, Any], dict[str, str]]:
        values, problems = dict(self.initial), {}
        for name, text in overrides.items():
            if text is None:
                continue
            try:
                values[name] = parse_setting(self.model, name, text)
            except ValueError as error:
                problems[name] = str(error)
        # In one order, whichever a replica met first.
        names = [*filter(NAMES.__contains__, values), *sorted(values.keys() - NAMES)]
        return {name: values[name] for name in names if values[name] is not None}, problems

    def _use(self, values: dict[str, Any]) -> None:
        own = {name: value for name, value in values.items() if name in NAMES}
        numbers = {name: self._start[name] if v == AUTO else v for name, v in own.items()}
        if all(values[name] == self.values[name] for name in _GRIDS):
            # The tuner, if there is one, keeps its losses and its choice.
            self.model.mutate({name: v for name, v in numbers.items() if name not in _GRIDS})
        else:
            self.model.mutate(numbers)
            pinned: dict[str, Any] = {
                grid: [values[name]] for name, grid in _GRIDS.items() if values[name] != AUTO
            }
            self.learner = self.model
            if len(pinned) < len(_GRIDS):
                self.learner = streamnb.AutoTune(self.model, **(self._tuner | pinned))
        self.values, self._thresholds = values, _thresholds(values)


def _thresholds(values: Mapping[str, Any]) -> dict[str, float]:
    return {label: v for name, v in values.items() if (label := class_of_threshold(name))}
