"""The demo on a terminal, redrawn as it goes, or anywhere else as one line for each act."""

from rich.console import Console, Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from streamnb.consumers.demo.story import STEPS, Act, Story

_BLOCKS = " ▁▂▃▄▅▆▇█"
_CHART_ROWS = 7
_COLOURS = ("cyan", "red", "green", "magenta", "green", "blue")


def watch(story: Story) -> None:
    console = Console(highlight=False)
    if console.is_interactive and console.encoding.startswith("utf"):
        with Live(_screen(story), console=console, auto_refresh=False) as live:
            story.play(lambda: live.update(_screen(story), refresh=True))
    else:
        _narrate(story)
    if story.refused:
        print(f"{story.refused:,} messages could not be used.")
    print(
        f"Unpaced: {story.top_rate:,.0f} events a second, all of the system sharing one process.\n"
        "Nothing was relearned: settings apply to the stored counts at once.\n"
        "On your own broker: streamnb run -b HOST:PORT --name NAME"
    )


def _narrate(story: Story) -> None:
    waiting = list(story.acts)

    def show() -> None:
        if waiting and len(waiting[0].steps) == STEPS:
            act = waiting.pop(0)
            if act.delay is not None:
                print(f"  control topic: {_change(act)}, in force after {act.delay:.2f} s")
            print(
                f"{act.title + ':':<24}accuracy {act.accuracy:6.1%} on {act.scored:,} labels, "
                f"alpha={act.alpha:g} min_count={act.min_count:g}, {story.rate:,.0f} a second",
                flush=True,
            )

    story.play(show)


def _change(act: Act) -> str:
    return " ".join(f"{name}={value}" for name, value in act.settings.items())


def _screen(story: Story) -> Group:
    model = story.system.served.model
    pace = "paced" if story.top_rate is None else "unpaced"
    totals = Text.assemble(
        (f"{story.rate:,.0f} messages a second", "bold"),
        f" ({pace})   {story.answered:,} predicted   {model.n_learned:,} learned",
    )
    return Group(
        totals,
        Text("Accuracy, each label predicted before it is learned"),
        *_chart(story),
        _table(story),
    )


def _chart(story: Story) -> list[Text]:
    points = [
        (right / max(scored, 1), colour)
        for act, colour in zip(story.acts, _COLOURS, strict=True)
        for scored, right in act.steps
    ]
    lowest = min((accuracy for accuracy, _ in points), default=0.5)
    floor = max(0.0, (int(lowest * 20) - 1) / 20)
    lines = []
    for row in reversed(range(_CHART_ROWS)):
        tick = {_CHART_ROWS - 1: "100%", 0: f"{floor:.0%}"}.get(row, "")
        line = Text(f"{tick:>5} │")
        for accuracy, colour in points:
            filled = (accuracy - floor) / (1 - floor) * _CHART_ROWS - row
            line.append(_BLOCKS[round(8 * min(max(filled, 0), 1))], colour)
        lines.append(line)
    return [*lines, Text("      └" + "".join(f"{n + 1:─<{STEPS}}" for n in range(len(story.acts))))]


def _table(story: Story) -> Table:
    table = Table("", box=None, pad_edge=False)
    for heading in "alpha", "min_count", "applied in", "accuracy":
        table.add_column(heading, justify="right")
    for number, (act, colour) in enumerate(zip(story.acts, _COLOURS, strict=True), 1):
        title = f"{number} {act.title}"
        if not act.steps:
            table.add_row(title, style="dim")
            continue
        settings = (
            Text(f"{getattr(act, name):g}", f"bold {colour}" if name in act.settings else "")
            for name in ("alpha", "min_count")
        )
        delay = "" if act.delay is None else f"{act.delay:.2f} s"
        table.add_row(Text(title, colour), *settings, delay, Text(f"{act.accuracy:.1%}", "bold"))
    return table
