"""The options that several commands take.

A command takes a whole group by annotating one parameter with its dataclass.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from streamnb.consumers.cli.groups import option
from streamnb.consumers.errors import UserError
from streamnb.consumers.serving.spec import ModelSpec
from streamnb.kinds import KINDS

_MODEL, _SETTINGS = "Model", "Settings"

Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Explain = Annotated[
    int,
    typer.Option(metavar="N", min=0, max=1000, help="Add the N strongest reasons to predictions."),
]
StartFrom = Annotated[
    Path | None,
    typer.Option(
        "--from",
        envvar="STREAMNB_FROM",
        metavar="MODEL",
        help="A model file to begin with, while there is no snapshot.",
    ),
]
SnapshotInterval = Annotated[
    float, typer.Option(metavar="SECONDS", min=0.1, help="The time between snapshots.")
]
Model = Annotated[
    str | None,
    option(
        _MODEL,
        "KIND",
        f"{', '.join(KINDS)}, or package.module:factory for a river pipeline.",
        "--model",
    ),
]


@dataclass(frozen=True, kw_only=True)
class SettingOptions:
    """The settings that can change while a model runs."""

    alpha: Annotated[
        str | None, option(_SETTINGS, "NUMBER|auto", "Smoothing: more is steadier.", "--alpha")
    ] = None
    min_count: Annotated[
        str | None, option(_SETTINGS, "NUMBER|auto", "Ignore features seen in fewer events.")
    ] = None
    prior: Annotated[
        str | None, option(_SETTINGS, "learned|uniform", "The class prior.", "--prior")
    ] = None
    spam_threshold: Annotated[
        str | None, option(_SETTINGS, "P", "The least probability of spam that is called spam.")
    ] = None
    ham_threshold: Annotated[
        str | None, option(_SETTINGS, "P", "The greatest probability of spam that is called ham.")
    ] = None
    threshold: Annotated[
        list[str] | None,
        option(
            _SETTINGS,
            "CLASS=P",
            "Predict that class when, and only when, its probability reaches P. Repeats.",
            "--threshold",
        ),
    ] = None

    def given_settings(self) -> dict[str, str]:
        values = {name: getattr(self, name) for name in SettingOptions.__dataclass_fields__}
        for pair in values.pop("threshold") or ():
            label, _, least = map(str.strip, pair.rpartition("="))
            if not label:
                raise UserError("--threshold takes CLASS=P, such as fraud=0.2")
            values[f"threshold.{label}"] = least
        return {name: value for name, value in values.items() if value is not None}


@dataclass(frozen=True, kw_only=True)
class ModelOptions(SettingOptions):
    """Which model to build, its initial settings, and the labels that it takes."""

    model: Model = None
    classes: Annotated[
        str | None, option(_MODEL, "A,B", "The only labels to accept.", "--classes")
    ] = None
    half_life: Annotated[
        float | None, option(_MODEL, "EVENTS", "Forget: an event counts half after this many.")
    ] = None
    max_features: Annotated[
        int | None, option(_MODEL, "N", "Drop the rarest features past this many.", min=1)
    ] = None
    max_weight: Annotated[
        float | None,
        option(_MODEL, "N", "Refuse messages that weigh more.", min=1, show_default="1000"),
    ] = None
    max_classes: Annotated[
        int | None,
        option(_MODEL, "N", "Refuse labels past this many classes.", min=1, show_default="1000"),
    ] = None
    authserv_id: Annotated[
        str | None, option(_MODEL, "NAME", "For spam: the mail server whose headers to believe.")
    ] = None
    transform: Annotated[
        str | None,
        option(_MODEL, "NAME", "For gaussian: log, box-cox or yeo-johnson.", "--transform"),
    ] = None
    lmbda: Annotated[
        float | None, option(_MODEL, "POWER", "The power of box-cox or yeo-johnson.", "--lmbda")
    ] = None
    feature_kind: Annotated[
        list[str] | None,
        option(_MODEL, "NAME=KIND", "For mixed: text, categorical, gaussian or kernel. Repeats."),
    ] = None

    def spec(self) -> ModelSpec:
        params = {
            "half_life": self.half_life,
            "max_features": self.max_features,
            "authserv_id": self.authserv_id,
            "transform": self.transform,
            "lmbda": self.lmbda,
            "kinds": self._feature_kinds() or None,
        }
        given = {name: value for name, value in params.items() if value is not None}
        return ModelSpec(
            self.model, given, self.given_settings(), self.max_weight, self.max_classes
        )

    def class_list(self) -> list[str] | None:
        """`--classes`, as `Processor` takes it."""
        if self.classes is None:
            return None
        names = [name.strip() for name in self.classes.split(",")]
        if not all(names):
            raise UserError("--classes takes labels with commas between them, such as spam,ham")
        return names

    def _feature_kinds(self) -> dict[str, str]:
        pairs = [pair.rpartition("=") for pair in self.feature_kind or ()]
        if not all(name for name, _, _ in pairs):
            raise UserError("--feature-kind takes NAME=KIND, such as body=text")
        return {name: kind for name, _, kind in pairs}
