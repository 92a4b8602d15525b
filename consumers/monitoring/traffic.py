"""What became of the recent inputs, as `status` gives it."""

from dataclasses import asdict, dataclass, field
from typing import Any

# So many refusals in a row are no accident.
_MANY = 10


@dataclass
class Traffic:
    #: Counts by class name, and by reason. None if they could not be read.
    predictions: dict[str, int] | None = field(default_factory=dict)
    refusals: dict[str, int] | None = field(default_factory=dict)
    unseen_share: float | None = None
    #: The topics that could not be read.
    unread: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def note_refused(self, source: str, in_a_row: int, why: str, *, has_answers: bool) -> None:
        """Of a topic or an interface whose last inputs were all refused."""
        if in_a_row >= _MANY or not has_answers:
            self.warnings.append(
                f"Every input from {source} is being refused: {in_a_row:,} in a row, "
                f"the last as {why}."
            )

    def added_to(self, status: dict[str, Any]) -> dict[str, Any]:
        facts, counts = asdict(self), self.predictions
        warnings, total = facts.pop("warnings") + status["warnings"], sum((counts or {}).values())
        rates = None if counts is None else {name: n / total for name, n in counts.items()}
        return status | {"traffic": {"prediction_rates": rates} | facts, "warnings": warnings}
