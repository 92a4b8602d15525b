"""What a user can choose about a joiner."""

import dataclasses
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from streamnb.consumers.errors import WorkerError
from streamnb.consumers.kafka.clients.cluster import TopicSpec
from streamnb.consumers.kafka.options import Start, check_start
from streamnb.consumers.kafka.state.topics import DEFAULT_PARTITIONS, Topics, check_name
from streamnb.consumers.records.schema import Schema

_WEEK = 7 * 86_400.0
_LONGEST = 36_500 * 86_400.0


@dataclass(frozen=True, kw_only=True)
class JoinOptions:
    #: Seconds for which an event waits for feedback, and feedback for its event.
    window: float
    #: For an event that has had no feedback by then.
    default_label: Any = None
    #: Seconds after the window in which a label can be corrected; by default the longer of one
    #: more window and a week.
    correction_window: float | None = None
    #: What differs from the schema that is stored with the model.
    schema: Schema = field(default_factory=Schema)
    feedback_schema: Schema = field(default_factory=Schema)
    #: For feedback that has no label of its own.
    feedback_label: Any = None
    #: Instead of NAME.feedback, NAME.join and NAME.joiners.
    feedback_topic: str | None = None
    join_topic: str | None = None
    group: str | None = None
    #: For the topics that have to be created.
    partitions: int | None = None
    #: Where the very first joiner begins to read.
    start: Start = "earliest"
    #: Keeps the cache from one run to the next. Without it, the cache is a temporary file.
    cache_dir: Path | None = None
    session_timeout: float = 10.0

    def __post_init__(self) -> None:
        check_start(self.start)
        if not 0.001 <= self.window <= _LONGEST:
            raise WorkerError("--window must be more than 0, and at most 100 years.")
        if not 0 <= self.correctable <= _LONGEST:
            raise WorkerError("--correction-window must be between 0 and 100 years.")

    @property
    def correctable(self) -> float:
        return max(self.window, _WEEK) if self.correction_window is None else self.correction_window


@dataclass(frozen=True)
class JoinTopics:
    model: Topics
    feedback: str
    log: str
    progress: str
    group: str

    @classmethod
    def of(cls, model: Topics, options: JoinOptions) -> JoinTopics:
        log = options.join_topic or f"{model.name}.join"
        feedback = options.feedback_topic or f"{model.name}.feedback"
        group = options.group or f"{model.name}.joiners"
        return cls(model, feedback, log, f"{log}-progress", group)

    def __post_init__(self) -> None:
        if self.model.events == self.model.labels:
            raise WorkerError(
                f"{self.model.events} holds both events and labels, so each joined label would "
                "come back as an event. Give the model a labels topic of its own."
            )
        if self.group == self.model.group:
            raise WorkerError(f"{self.group} is the workers' group. Joiners need their own.")
        taken = {name for role, name in dataclasses.asdict(self.model).items() if role != "name"}
        for role, name in ("feedback", self.feedback), ("join", self.log), ("join", self.progress):
            check_name(name, f"the {role} topic")
            if name in taken:
                raise WorkerError(f"{name} has another job, so it cannot be the {role} topic too.")
            taken.add(name)

    @property
    def inputs(self) -> list[str]:
        return [self.model.events, self.feedback]

    @property
    def outputs(self) -> list[str]:
        return [self.log, self.progress, self.model.labels, self.model.errors]

    def specs(self, partitions: int | None) -> dict[str, TopicSpec]:
        model, spread = self.model.specs(partitions), partitions or DEFAULT_PARTITIONS
        shared = self.model.events, self.model.labels, self.model.errors
        return {name: model[name] for name in shared} | {
            self.feedback: TopicSpec(spread, {}),
            # Joiners delete what they are done with, so that no downtime makes anything expire.
            self.log: TopicSpec(spread, model[self.model.labels].config),
            self.progress: model[self.model.control],
        }
