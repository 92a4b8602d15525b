"""`streamnb predict`"""

import contextlib
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from streamnb.consumers.cli.input_options import InputOptions, ModelFile, Pipeline, Strict
from streamnb.consumers.cli.options import Explain, SettingOptions

_FORMATS = {".csv": "csv", ".tsv": "tsv"}


def predict(
    model_file: ModelFile,
    source: InputOptions,
    settings: SettingOptions,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="OUT", help="A file, not stdout.")
    ] = None,
    to: Annotated[
        Literal["jsonl", "csv", "tsv"] | None,
        typer.Option(help="The output's format, if its name does not say.", show_default="jsonl"),
    ] = None,
    explain: Explain = 0,
    pipeline: Pipeline = None,
    strict: Strict = False,
) -> None:
    """Predict each row of a file with a saved model."""
    from streamnb.atomic import replacing
    from streamnb.consumers.cli.reading import reading, refuse_to_overwrite, say
    from streamnb.consumers.errors import UserError
    from streamnb.consumers.files.dataset import Dataset
    from streamnb.consumers.files.models import read_model
    from streamnb.consumers.files.options import Purpose
    from streamnb.consumers.files.output import CsvWriter, JsonWriter
    from streamnb.consumers.files.rejects import Rejects
    from streamnb.consumers.serving.processor import Processor
    from streamnb.consumers.serving.spec import ModelSpec

    inputs = source.inputs()
    refuse_to_overwrite(output, [model_file, *inputs.all_paths])
    served, schema = read_model(model_file, ModelSpec(pipeline, settings=settings.given_settings()))
    if not served.model.classes_:
        raise UserError(f"the model in {model_file} has learned nothing yet")
    for warning in served.settings.warnings:
        say(warning)
    kind = None if served.has_pipeline else served.model.kind
    dataset = Dataset(inputs, Purpose(needs_labels=False, kind=kind, schema=schema))
    processor, rejects = Processor(served, explain=explain), Rejects(say, strict=strict)
    chosen = to or _FORMATS.get(output.suffix.lower() if output else "", "jsonl")
    predicted = 0
    to_stdout = output is None or output == Path("-")
    with (
        replacing(output)
        if output and not to_stdout
        else contextlib.nullcontext(sys.stdout.buffer) as file
    ):
        writer = (
            JsonWriter(file)
            if chosen == "jsonl"
            else CsvWriter(file, chosen, verdicts=served.model.gives_verdicts, reasons=explain > 0)
        )
        with reading(dataset, bar=not (to_stdout and sys.stdout.isatty())) as batches:
            for batch in batches:
                results = processor.predict(batch.messages)
                rejects.add(batch, results.refusals)
                writer.write(batch, results)
                predicted += len(results.accepted)
        rejects.finish(predicted)
    if not to_stdout:
        say(f"Wrote {predicted:,} predictions to {output}")
