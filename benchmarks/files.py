"""The file commands as users run them: whole processes, start-up included, on SMS messages."""

import csv
import itertools
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from benchmarks.harness import Row, corpus_path, corpus_rows

ROWS = 1_000_000
# The slow peers get fewer rows, and their start-up is taken off, which flatters them.
PEER_ROWS = {"river": 10_000, "scikit-learn": 100_000}
STREAMNB = [sys.executable, "-m", "streamnb.consumers"]
PEERS = [sys.executable, "-m", "benchmarks.file_peers"]
JOBS = ("evaluate", "train", "predict")
_WRITERS = {
    ".json": lambda frame, path: frame.to_json(path, orient="records"),
    ".parquet": lambda frame, path: frame.to_parquet(path),
    ".xlsx": lambda frame, path: frame.to_excel(path, index=False, engine="xlsxwriter"),
}

# A child's peak memory starts at its parent's, so a small process stands in between.
_MEASURE = """
import os, subprocess, sys
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
sys.exit(status != 0)
"""


class Cost(NamedTuple):
    cpu: float
    wall: float
    megabytes: float


def cost(*command: str | Path, repeats: int = 2) -> Cost:
    """The least of each figure over some runs."""
    runs = []
    for _ in range(repeats):
        start = time.perf_counter()
        measured = [sys.executable, "-S", "-c", _MEASURE, *map(os.fspath, command)]
        done = subprocess.run(measured, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(done.stderr)
        cpu, peak = map(float, done.stdout.split())
        megabytes = peak / (1e6 if sys.platform == "darwin" else 1e3)
        runs.append((cpu, time.perf_counter() - start, megabytes))
    return Cost(*map(min, zip(*runs, strict=True)))


def write(path: Path, count: int) -> Path:
    """The SMS corpus over and over, in the format that the file's name asks for."""
    rows = [(row["label"], row["text"]) for row in corpus_rows("sms")]
    if path.suffix in _WRITERS:
        frame = pd.DataFrame(
            itertools.islice(itertools.cycle(rows), count), columns=["label", "text"]
        )
        _WRITERS[path.suffix](frame, path)
        return path
    with path.open("w", encoding="utf-8", newline="") as file:
        if path.suffix == ".csv":
            table = itertools.islice(itertools.cycle(rows), count)
            csv.writer(file).writerows(itertools.chain([("label", "text")], table))
            return path
        if path.suffix == ".vw":
            signs = {"spam": 1, "ham": -1}
            lines = [
                f"{signs[y]} | {' '.join(re.findall(r'[a-z0-9]+', x.lower()))}" for y, x in rows
            ]
        else:
            lines = [json.dumps({"text": text, "label": label}) for label, text in rows]
        file.writelines(itertools.islice(itertools.cycle(f"{line}\n" for line in lines), count))
    return path


def ours(job: str, data: Path, *more: str | Path, repeats: int = 2) -> Cost:
    model = data.with_name("ours.model")
    arguments: dict[str, list[str | Path]] = {
        "evaluate": [data, "--model", "multinomial"],
        "train": [data, "--model", "multinomial", "-o", model],
        "predict": [model, data],
    }
    return cost(*STREAMNB, job, *arguments[job], *more, repeats=repeats)


def peer(name: str, job: str, data: Path, repeats: int = 1) -> float:
    return cost(*PEERS, name, job, data, data.with_name(f"{name}.model"), repeats=repeats).cpu


def against_peers(folder: Path, long: Path) -> Iterator[Row]:
    shortest = write(folder / "shortest.jsonl", 100)
    cleaned = write(folder / "long.vw", ROWS)
    for job in JOBS:
        mine = ours(job, long).cpu / ROWS * 1e6
        name = f"`{job}`, JSON Lines"
        for other, count in PEER_ROWS.items():
            start_up = peer(other, job, shortest)
            seconds = peer(other, job, write(folder / "short.jsonl", count)) - start_up
            yield Row(name, mine, "us", other, seconds / count * 1e6, target=2)
        theirs = peer("vw-json", job, long) / ROWS * 1e6
        yield Row(name, mine, "us", "Vowpal Wabbit, converting the same file", theirs, target=2)
        theirs = peer("vw", job, cleaned, repeats=2) / ROWS * 1e6
        yield Row(name, mine, "us", "Vowpal Wabbit, text cleaned beforehand", theirs, target=2)


def run() -> Iterator[Row]:
    yield Row("`--help`, start to end", cost(*STREAMNB, "--help", repeats=5).wall, "s", target=0.3)
    sms = cost(*STREAMNB, "evaluate", corpus_path("sms.tsv"), repeats=3)
    yield Row("`evaluate sms.tsv`, start to end", sms.wall, "s", target=1.5)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        long, tenth = write(folder / "long.jsonl", ROWS), write(folder / "tenth.jsonl", ROWS // 10)
        formats = {"JSON Lines": "jsonl", "CSV": "csv", "a JSON array": "json"}
        for label, suffix in (formats | {"Parquet": "parquet", "Excel": "xlsx"}).items():
            data = write(folder / f"long.{suffix}", ROWS)
            rate = ROWS / ours("evaluate", data).wall
            title = f"`evaluate`, {ROWS:,} rows of {label}"
            yield Row(title, rate, "rows/s", target=200_000, higher_is_better=True)
        variants: dict[str, list[str | Path]] = {
            "": [],
            " --shuffle": ["--shuffle"],
            " --report": ["--report", folder / "report.html"],
        }
        for label, options in variants.items():
            large, small = (ours("evaluate", data, *options, repeats=1) for data in (long, tenth))
            title = f"`evaluate{label}`: peak memory at {ROWS:,} rows over that at {ROWS // 10:,}"
            yield Row(title, large.megabytes / small.megabytes, "x", target=1.25)
        delayed = ours("evaluate", tenth, "--delay", "100", repeats=1).cpu / (ROWS // 10) * 1e6
        yield Row("`evaluate --delay 100`", delayed, "us")
        yield from against_peers(folder, long)
