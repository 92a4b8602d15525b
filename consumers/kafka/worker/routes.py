"""Which predictions are also written to topics of the user's choice."""

from collections.abc import Sequence

from streamnb.consumers.errors import WorkerError
from streamnb.consumers.kafka.state.replica import Replica
from streamnb.consumers.kafka.state.topics import ROLES, Topics, check_name
from streamnb.consumers.records.message import label_name
from streamnb.consumers.records.results import Results

_VERDICTS = ("spam", "ham", "unsure")


def check_routes(routes: Sequence[tuple[str, str]], replica: Replica) -> None:
    topics, classes = replica.lineage.topics, replica.lineage.classes
    roles = {getattr(topics, role): role for role in ROLES}
    possible = _VERDICTS if replica.served.model.gives_verdicts else classes
    for outcome, topic in routes:
        check_name(topic, "a topic for --route")
        if topic in roles:
            raise WorkerError(
                f"--route cannot write to {topic}, which is the model's {roles[topic]} topic."
            )
        if possible and outcome not in possible:
            raise WorkerError(
                f"--route {outcome}={topic} would never apply: "
                f"this model answers only {', '.join(possible)}."
            )


def outcomes_of(results: Results, topic: str, topics: Topics) -> Sequence[str | None]:
    """For each row its verdict, or else its prediction. None for a labelled message."""
    is_labels = topic == topics.labels
    if is_labels and (topic != topics.events or results.ignored_labels):
        return [None] * len(results.accepted)
    outcomes: list[str | None] = list(results.verdicts)
    if not outcomes:
        names = {label: label_name(label) for label in results.classes}
        outcomes = list(map(names.get, results.predictions))
    if is_labels and results.labels:
        rows = zip(outcomes, results.labels, strict=True)
        outcomes = [outcome if label is None else None for outcome, label in rows]
        for row in results.forgetting:
            outcomes[row] = None
    return outcomes
