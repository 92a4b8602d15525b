"""Keeps account of the rows that could not be used."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable
from typing import Any

from streamnb.consumers.errors import UserError
from streamnb.consumers.records.message import Reason, Refusal

from .batch import RowBatch

SHOWN = 20
KEPT = 1000


class Rejects:
    """Tells `say` of the first bad rows and counts the rest; with `strict`, one is an error.
    So is one that is refused for a reason in `fatal`."""

    def __init__(
        self, say: Callable[[str], None], *, strict: bool = False, fatal: Collection[Reason] = ()
    ) -> None:
        self._say, self._fatal = say, set(Reason if strict else fatal)
        self._reasons: Counter[Reason] = Counter()
        self.rows: list[dict[str, Any]] = []

    @property
    def count(self) -> int:
        return self._reasons.total()

    def add(self, batch: RowBatch, refusals: Iterable[tuple[int, Refusal]]) -> None:
        for position, refusal in refusals:
            if refusal.reason in self._fatal:
                raise UserError(f"{batch.place(position)}: {refusal.detail}")
            self._reasons[refusal.reason] += 1
            if len(self.rows) < SHOWN:
                self._say(f"{batch.place(position)}: skipped: {refusal.detail}")
            if len(self.rows) < KEPT:
                place = {"file": batch.files[position], "line": batch.lines[position]}
                self.rows.append({**place, "reason": refusal.reason, "detail": refusal.detail})

    def include(self, other: Rejects) -> None:
        self._reasons += other._reasons
        self.rows = [*self.rows, *other.rows][:KEPT]

    def summary(self) -> dict[str, Any]:
        return {"skipped": self.count, "skipped_rows": self.rows}

    def finish(self, used: int) -> None:
        """Sums up. Raises UserError if most rows were bad: then the input was misread."""
        total = used + self.count
        if not used or self.count - self._reasons[Reason.NO_LABEL] > used:
            first = next(
                (row for row in self.rows if used == 0 or row["reason"] != Reason.NO_LABEL), None
            )
            cause = f"; line {first['line']}: {first['detail']}" if first else ""
            raise UserError(f"only {used:,} of {total:,} rows could be used{cause}")
        if self.count:
            reasons = ", ".join(
                f"{count:,} {reason}" for reason, count in self._reasons.most_common()
            )
            self._say(
                f"Skipped {self.count:,} of {total:,} rows ({reasons}); --strict stops at one."
            )
