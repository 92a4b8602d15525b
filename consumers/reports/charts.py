"""The report's charts, each as an SVG image that can stand inside the page."""

import base64
import contextlib
import io
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, PowerNorm
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator, PercentFormatter, StrMethodFormatter

from streamnb.consumers.evaluation.metrics import Metrics
from streamnb.consumers.monitoring.logs import printable
from streamnb.consumers.records.message import label_name

COLOURS = (
    *("#2563c9", "#d9650b", "#0f8f72", "#b04a9c", "#8a7400", "#3aa0c9"),
    *("#b3362f", "#5b6472", "#6d4fc4", "#6aa51f", "#e0789a", "#7a4a2b"),
)
_INK, _MUTED, _LINE = "#1c2430", "#5b6472", "#e3e7ed"
_STYLE: Any = {
    "svg.fonttype": "none",  # the browser has fonts for every script
    "svg.hashsalt": "streamnb",
    "text.parse_math": False,  # a label with dollar signs is no formula
    "font.size": 9.5,
    "font.sans-serif": ["Helvetica Neue", "Arial", "Liberation Sans", "DejaVu Sans"],
    "text.color": _INK,
    "axes.labelcolor": _MUTED,
    "axes.edgecolor": _LINE,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": _LINE,
    "xtick.color": _LINE,
    "ytick.color": _LINE,
    "xtick.labelcolor": _MUTED,
    "ytick.labelcolor": _MUTED,
    "legend.frameon": False,
}
_RECENT_SHARE = 0.05
_LEAST_RECENT = 25


def colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]


@contextlib.contextmanager
def style() -> Iterator[None]:
    """Draw within this, so that the user's own matplotlib settings do not count."""
    with mpl.rc_context(), warnings.catch_warnings():
        mpl.rcdefaults()
        mpl.rcParams.update(_STYLE)
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def _axes(width: float, height: float, x: str, y: str) -> Axes:
    return Figure((width, height), layout="constrained").add_subplot(xlabel=x, ylabel=y)


def _image(axes: Axes) -> str:
    svg = io.BytesIO()
    axes.figure.savefig(svg, format="svg", metadata={"Date": None})  # type: ignore[union-attr]
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()


def _legend(axes: Axes, entries: Mapping[Any, str], **options: Any) -> None:
    axes.legend(list(entries), [printable(name[:40]) for name in entries.values()], **options)


def learning_curve(metrics: Metrics) -> str:
    axes = _axes(5.2, 3.3, "events", "accuracy")
    events, hits = metrics.learning_curve()
    entries = {}
    lowest = [metrics.accuracy or 0]
    span = int(np.searchsorted(events, max(_LEAST_RECENT, events[-1] * _RECENT_SHARE))) + 1
    if len(events) > 2 * span:
        recent = (hits[span:] - hits[:-span]) / (events[span:] - events[:-span])
        (line,) = axes.plot(events[span:], recent, color=colour(0), alpha=0.35, linewidth=1.2)
        entries[line] = f"the last {events[span - 1]:,.0f} events"
        lowest.append(recent.min())
    so_far = hits / events
    (line,) = axes.plot(events, so_far, color=colour(0), linewidth=2.2)
    entries[line] = "all events so far"
    lowest.append(so_far[len(so_far) // 50 :].min())
    margin = 0.02 + (1 - min(lowest)) * 0.3
    axes.set(xlim=(0, events[-1]), ylim=(max(min(lowest) - margin, 0), 1 + margin / 20))
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    _legend(axes, entries, loc="lower right")
    return _image(axes)


def heat_map(losses: Mapping[tuple[float, float], float], best: Any, start: Any) -> str:
    axes = _axes(5.2, 3.3, "alpha", "min_count")
    alphas, counts = (sorted(set(values)) for values in zip(*losses, strict=True))
    grid = np.array([[losses[alpha, count] for alpha in alphas] for count in counts])
    shades = PowerNorm(0.6, grid.min(), max(grid.max(), grid.min() * 1.05 + 1e-6))
    blues = LinearSegmentedColormap.from_list("", ["#1d4fa3", "#8db4ec", "#f3f6fb"])
    axes.pcolormesh(grid, cmap=blues, norm=shades, edgecolors="white", linewidth=1.5)
    for (row, column), loss in np.ndenumerate(grid):
        ink = "white" if shades(loss) < 0.33 else _INK
        weight = "bold" if (alphas[column], counts[row]) == best else "normal"
        place: Any = {"ha": "center", "va": "center", "size": 8.5}
        axes.text(column + 0.5, row + 0.5, f"{loss:.4f}", color=ink, weight=weight, **place)
    for cell, edge, dashes in [(start, _INK, (0, (2, 1.5))), (best, "#f59e0b", "solid")]:
        corner = alphas.index(cell[0]), counts.index(cell[1])
        outline: Any = {"fill": False, "linewidth": 2.6 if cell == best else 1.3, "clip_on": False}
        axes.add_patch(
            Rectangle(corner, 1, 1, edgecolor=edge, linestyle=dashes, zorder=3, **outline)
        )
    axes.set_xticks(np.arange(len(alphas)) + 0.5, [f"{alpha:g}" for alpha in alphas])
    axes.set_yticks(np.arange(len(counts)) + 0.5, [f"{count:g}" for count in counts])
    axes.tick_params(length=0)
    axes.grid(False)
    axes.spines[:].set_visible(False)
    return _image(axes)


def _unit_square(x: str, y: str) -> Axes:
    axes = _axes(5.2, 3.3, x, y)
    axes.plot([0, 1], [0, 1], color=_MUTED, linewidth=0.8, linestyle="dashed")
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.03, 1.03))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    return axes


def roc_curves(metrics: Metrics, labels: Sequence[Any]) -> str:
    axes = _unit_square("false positive rate", "true positive rate")
    figures, entries = metrics.by_class(), {}
    for label in labels:
        shade = colour(metrics.tally.number(label))
        (line,) = axes.plot(*metrics.roc_curve(label), color=shade, linewidth=2)
        entries[line] = f"{label_name(label)[:24]} (AUC {figures[label].roc_auc:.4f})"
    _legend(axes, entries, loc="lower right", ncols=1 + len(entries) // 7)
    return _image(axes)


def calibration(metrics: Metrics, labels: Sequence[Any]) -> str:
    axes = _unit_square("probability given", "how often it was true")
    given, true, cases = metrics.calibration(labels)
    shade = colour(metrics.tally.number(labels[0]) if len(labels) == 1 else 0)
    axes.plot(given, true, color=shade, linewidth=1.5)
    sizes = 12 + 130 * np.sqrt(cases / cases.max())
    axes.scatter(given, true, sizes, color=shade, edgecolors="white", zorder=3, clip_on=False)
    return _image(axes)


def histograms(values: Mapping[int, np.ndarray], density: Callable[[int, float], float]) -> str:
    """`values` holds each class's values by its number, and `density` is the fitted curve."""
    axes = _axes(5.2, 2.3, "", "density")
    everything = np.concatenate(list(values.values()))
    low, high = np.quantile(everything, [0.005, 0.995])
    if high - low <= abs(low) * 1e-12:
        low, high = low - max(1, abs(low) / 10), high + max(1, abs(low) / 10)
    bins = int(np.clip(np.sqrt(len(everything)), 8, 40))
    if np.all(everything % 1 == 0) and max(-low, high) < 1e12:
        # Bins of a fractional width would hold now one whole number and now two.
        step = np.ceil((high - low) / bins)
        edges = np.arange(np.floor(low) - 0.5, high + step, step)
    else:
        edges = np.linspace(low, high, bins + 1)
    points = np.linspace(edges[0], edges[-1], 160)
    tallest = 0.0
    for number, own in values.items():
        heights = np.histogram(own, edges)[0] / len(own) / np.diff(edges)
        axes.stairs(heights, edges, fill=True, color=colour(number), alpha=0.25, linewidth=0)
        axes.plot(points, [density(number, x) for x in points], color=colour(number), linewidth=1.8)
        tallest = max(tallest, heights.max())
    axes.set(xlim=(edges[0], edges[-1]), ylim=(0, tallest * 1.25 or 1), yticks=[])
    return _image(axes)
