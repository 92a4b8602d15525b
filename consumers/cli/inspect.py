"""`streamnb inspect`"""

from typing import Annotated

import typer

from streamnb.consumers.cli.input_options import ModelFile, Pipeline
from streamnb.consumers.cli.options import Json


def inspect(
    model_file: ModelFile,
    text: Annotated[str | None, typer.Option(help="A message to predict and explain.")] = None,
    features: Annotated[
        str | None, typer.Option(metavar="JSON", help='The same for features: {"age": 41}.')
    ] = None,
    top: Annotated[int, typer.Option(metavar="N", min=1, help="How many features to list.")] = 10,
    pipeline: Pipeline = None,
    as_json: Json = False,
) -> None:
    """Show what a model file holds, and explain a prediction."""
    from streamnb.consumers.files.models import read_model
    from streamnb.consumers.reports import inspection, terminal
    from streamnb.consumers.serving.spec import ModelSpec

    explaining = text is not None or features is not None
    served, schema = read_model(model_file, ModelSpec(pipeline) if explaining else None)
    summary = inspection.describe(served, schema, top) | {"bytes": model_file.stat().st_size}
    if explaining:
        summary["explanation"] = inspection.explain(served, text, features, top)
    if as_json:
        terminal.print_json(summary)
    else:
        terminal.print_inspection(summary)
