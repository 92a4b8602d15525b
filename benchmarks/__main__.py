"""Runs the named benchmarks, or all, and prints a Markdown table of each, worst ratio first."""

import importlib
import pkgutil
import platform
import sys
from pathlib import Path

from benchmarks.harness import Row


def names() -> list[str]:
    folder = Path(__file__).parent
    modules = [module.name for module in pkgutil.iter_modules([str(folder)]) if not module.ispkg]
    return [name for name in modules if "\ndef run()" in (folder / f"{name}.py").read_text()]


def figure(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def line(row: Row) -> str:
    ratio = "" if row.ratio is None else f"{figure(row.ratio)}x"
    target = ""
    if row.target is not None:
        bound = f"{row.target:g}x" if row.ratio is not None else figure(row.target)
        target = bound if row.met else f"**{bound}: missed**"
    peer = f"{row.peer}: {figure(row.theirs)}" if row.peer else ""
    return f"| {row.name} | {figure(row.ours)} {row.unit} | {peer} | {ratio} | {target} |"


def main() -> None:
    chosen = sys.argv[1:] or names()
    if unknown := set(chosen) - set(names()):
        raise SystemExit(f"No benchmark {unknown.pop()!r}: choose from {', '.join(names())}")
    print(f"Python {platform.python_version()} on {platform.machine()}")
    for name in chosen:
        rows = []
        for row in importlib.import_module(f"benchmarks.{name}").run():
            print(line(row), file=sys.stderr, flush=True)
            rows.append(row)
        print(f"\n### {name}\n\n| | streamnb | Peer | Ratio | Target |\n|---|---|---|---|---|")
        for row in sorted(rows, key=lambda row: float("inf") if row.ratio is None else row.ratio):
            print(line(row), flush=True)


if __name__ == "__main__":
    main()
