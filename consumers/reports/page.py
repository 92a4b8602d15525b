"""An evaluation as one self-contained HTML page."""

import math
from pathlib import Path
from typing import Any

import jinja2

import streamnb
from streamnb.consumers.records.message import label_name

from . import charts, formats
from .densities import densities
from .inspection import top_features
from .study import WARM_UP, Study
from .terminal import WIDEST_MATRIX, commonest_confusions

_TOP_FEATURES = 10
_CLASSES_WITH_FEATURES = 24


def render(study: Study, title: str, *, shuffled: bool) -> bytes:
    metrics, model = study.evaluation.metrics, study.served.model
    summary, figures = study.evaluation.summary(), metrics.by_class()
    commonest = sorted(
        model.classes_, key=lambda label: -metrics.tally.counts[metrics.tally.number(label)]
    )
    drawn = commonest[: len(charts.COLOURS)]
    ranked = [label for label in drawn if label in figures and figures[label].roc_auc is not None]
    if len(commonest) == 2:  # the two curves would mirror each other; the rarer class is the news
        ranked = ranked[1:]
    losses = study.tuner.losses if len(commonest) > 1 else {}
    # On a tie the settings in use win.
    best = min(losses, key=lambda cell: (round(losses[cell], 9), cell != study.start), default=None)
    with charts.style():
        images = {
            "learning": metrics.scored and charts.learning_curve(metrics),
            "settings": losses and charts.heat_map(losses, best, study.start),
            "roc": ranked and charts.roc_curves(metrics, ranked),
            "calibration": ranked
            and charts.calibration(metrics, ranked if len(commonest) == 2 else commonest),
        }
        panels, numeric_features = densities(study, drawn)
    page = (
        _environment()
        .get_template("report.html")
        .render(
            title=title,
            version=streamnb.__version__,
            summary=summary,
            shuffled=shuffled,
            images=images,
            colours={name: charts.colour(number) for number, name in enumerate(summary["classes"])},
            best=best,
            start=study.start,
            losses=losses,
            positive=ranked[0] if ranked and len(commonest) == 2 else None,
            confusions=commonest_confusions(summary["confusion"])
            if len(figures) > WIDEST_MATRIX
            else None,
            top={
                label_name(label): top_features(model, label, _TOP_FEATURES)
                for label in commonest[:_CLASSES_WITH_FEATURES]
            },
            mistakes=study.mistakes,
            warm_up=WARM_UP,
            panels=panels,
            numeric_features=numeric_features,
            transform=getattr(model, "transform", None),
        )
    )
    return page.encode(errors="replace")


def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    filters: dict[str, Any] = {
        "percent": formats.percent,
        "decimal": formats.decimal,
        "settings": formats.settings,
        "name": label_name,
        "thousands": "{:,.0f}".format,
        "plain": "{:.10g}".format,
        "file": lambda path: Path(path).name,  # the folders above it are nobody else's business
        "finite": math.isfinite,
    }
    environment.filters.update(filters)
    return environment
