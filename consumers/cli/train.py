"""`streamnb train`"""

from pathlib import Path
from typing import Annotated

import typer

from streamnb.consumers.cli.input_options import InputOptions, Seed, Shuffle, Strict
from streamnb.consumers.cli.options import Json, ModelOptions


def train(
    source: InputOptions,
    model: ModelOptions,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="MODEL", help="The model file to write.")
    ],
    start_from: Annotated[
        Path | None,
        # Not from STREAMNB_FROM, which a worker's environment may hold.
        typer.Option(
            "--from", metavar="MODEL", help="A model file to add to.", allow_from_autoenv=False
        ),
    ] = None,
    shuffle: Shuffle = False,
    seed: Seed = 0,
    strict: Strict = False,
    as_json: Json = False,
) -> None:
    """Learn a file's rows and save the model, for `predict` or `run --from`."""
    from streamnb.atomic import replacing
    from streamnb.consumers.cli.reading import reading, refuse_to_overwrite, say
    from streamnb.consumers.evaluation.tally import LabelTally, depends_on_order
    from streamnb.consumers.files.columns import listing
    from streamnb.consumers.files.models import open_for_learning, open_to_add
    from streamnb.consumers.files.rejects import Rejects
    from streamnb.consumers.records.message import Reason, label_name
    from streamnb.consumers.records.schema import LAYOUT
    from streamnb.consumers.reports import terminal
    from streamnb.consumers.serving.model import ServedModel
    from streamnb.consumers.serving.processor import Processor

    inputs, classes = source.inputs(seed if shuffle else None), model.class_list()
    refuse_to_overwrite(output, inputs.all_paths)
    if start_from:
        dataset, served, schema = open_to_add(start_from, inputs, model.spec(), classes)
    else:
        dataset, spec = open_for_learning(inputs, model.spec(), classes)
        served, schema = ServedModel.build(spec), dataset.schema
    learner = served.model
    learned_before, classes_before = learner.n_learned, set(learner.classes_)
    processor = Processor(served, classes=classes)
    # Nothing is wrong with such rows, so a model without them would be wrong.
    rejects = Rejects(say, strict=strict, fatal=(Reason.TOO_MANY_LABELS, Reason.MODEL_FULL))
    tally = LabelTally()
    with replacing(output) as file:
        with reading(dataset) as batches:
            for batch in batches:
                results = processor.learn(batch.messages)
                rejects.add(batch, results.refusals)
                tally.add(results.labels)
        rejects.finish(tally.events)
        served.write(
            file, served.extra | {LAYOUT: {"fields": schema.fields, "types": schema.types}}
        )
    if learner.gives_verdicts and (repeats := tally.events + learned_before - learner.n_learned):
        say(f"{repeats:,} rows repeated or corrected an earlier report, or had no weight.")
    if learned_before:
        say(f"The model had learned {learned_before:,} events, and now has {learner.n_learned:,}.")
        if new := [label_name(each) for each in learner.classes_ if each not in classes_before]:
            say(f"These classes are new to it: {listing(new)}.")
    else:
        for note in tally.notes:
            say(note)
    if tally.is_sorted and depends_on_order(served):
        say("The rows are sorted by label, and this model depends on their order: add --shuffle.")
    summary = {
        "events": tally.events,
        "learned": learner.n_learned,
        "classes": dict(zip(map(label_name, tally.classes), tally.counts.tolist(), strict=True)),
        "features": learner.n_features,
        "model": learner.kind,
        "settings": served.settings.current,
        "output": str(output),
        **rejects.summary(),
    }
    if as_json:
        terminal.print_json(summary)
    else:
        terminal.print_training(summary)
