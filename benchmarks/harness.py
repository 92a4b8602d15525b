"""What a benchmark reports, and how it is timed."""

import dataclasses
import gc
import gzip
import json
import os
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

# Called before the clock starts; what it returns is the work to time.
Contender = Callable[[], Callable[[], object]]


@dataclasses.dataclass(frozen=True)
class Row:
    """One figure, beside a peer's if there is one.

    With a peer, `target` is the least ratio wanted. Without, it is a bound on the figure itself.
    """

    name: str
    ours: float
    unit: str
    peer: str | None = None
    theirs: float | None = None
    target: float | None = None
    higher_is_better: bool = False

    @property
    def ratio(self) -> float | None:
        """How many times better than the peer."""
        if self.theirs is None:
            return None
        better, worse = (self.ours, self.theirs)[:: 1 if self.higher_is_better else -1]
        return better / worse if worse else float("inf")

    @property
    def met(self) -> bool | None:
        if self.target is None:
            return None
        if self.ratio is not None:
            return self.ratio >= self.target
        return self.ours >= self.target if self.higher_is_better else self.ours <= self.target


def cpu_seconds(contender: Contender, repeats: int = 5, budget: float = 1.0) -> float:
    """The least CPU time of some runs. Stops repeating once `budget` seconds are spent."""
    best, deadline = float("inf"), time.monotonic() + budget
    for _ in range(repeats):
        work = contender()
        gc.collect()
        start = time.process_time()
        work()
        best = min(best, time.process_time() - start)
        if time.monotonic() > deadline:
            break
    return best


def race(
    name: str,
    ours: tuple[Contender, int],
    peers: Mapping[str, tuple[Contender, int]],
    target: float = 2,
) -> Row:
    """Microseconds an item, beside the fastest peer. Each contender comes with its item count."""
    times = {peer: cpu_seconds(run) / items * 1e6 for peer, (run, items) in peers.items()}
    fastest = min(times, key=times.__getitem__)
    return Row(name, cpu_seconds(ours[0]) / ours[1] * 1e6, "us", fastest, times[fastest], target)


def corpus_path(name: str) -> Path:
    path = Path(os.environ.get("STREAMNB_DATA", "")) / name
    if not path.exists():
        raise SystemExit(f"Set STREAMNB_DATA to a folder that holds {name}: see docs/benchmarks.md")
    return path


def corpus_rows(name: str) -> list[dict[str, Any]]:
    """A corpus as a list of {"id", "text" or "email", "label"}."""
    with gzip.open(corpus_path(f"{name}.jsonl.gz"), "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]
