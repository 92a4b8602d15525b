"""`streamnb evaluate`"""

import contextlib
from pathlib import Path
from typing import Annotated

import typer

from streamnb.consumers.cli.input_options import InputOptions, Seed, Shuffle, Strict
from streamnb.consumers.cli.options import Json, ModelOptions


def evaluate(
    source: InputOptions,
    model: ModelOptions,
    report: Annotated[
        Path | None, typer.Option(metavar="OUT.html", help="Also write a page with charts.")
    ] = None,
    delay: Annotated[
        int, typer.Option(metavar="N", min=0, help="Learn each label N events late.")
    ] = 0,
    test: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE",
            help="Learn all rows first, and score on this file's. Repeats.",
            allow_from_autoenv=False,
        ),
    ] = None,
    folds: Annotated[
        int | None, typer.Option(metavar="K", min=2, help="Score by stratified cross-validation.")
    ] = None,
    shuffle: Shuffle = False,
    seed: Seed = 0,
    strict: Strict = False,
    as_json: Json = False,
) -> None:
    """Predict each row of a file and then learn it, and say how well that went."""
    from streamnb.atomic import replacing
    from streamnb.consumers.cli.reading import reading, refuse_to_overwrite, say
    from streamnb.consumers.errors import UserError
    from streamnb.consumers.evaluation.held_out import HeldOut
    from streamnb.consumers.evaluation.progressive import Evaluation
    from streamnb.consumers.files.models import open_for_learning, open_for_testing
    from streamnb.consumers.files.rejects import Rejects
    from streamnb.consumers.reports import terminal
    from streamnb.consumers.serving.model import ServedModel
    from streamnb.consumers.serving.processor import Processor

    if (test or folds) and (report or delay or (test and folds)):
        raise UserError("--test and --folds go with neither each other, --report nor --delay")
    inputs, classes = source.inputs(seed if shuffle else None), model.class_list()
    refuse_to_overwrite(report, inputs.all_paths)
    dataset, spec = open_for_learning(inputs, model.spec(), classes)
    rejects = Rejects(say, strict=strict)

    def new_processor() -> Processor:
        return Processor(ServedModel.build(spec), classes=classes)

    evaluation: Evaluation
    with contextlib.ExitStack() as stack:
        if folds:
            evaluation = HeldOut(new_processor, rejects)
            with reading(dataset) as batches:
                evaluation.cross_validate(batches, folds)
        elif test:
            evaluation = HeldOut(new_processor, rejects)
            held = open_for_testing(test, inputs, dataset, evaluation.processor.served, classes)
            with reading(dataset) as batches:
                evaluation.learn(batches)
            with reading(held) as batches:
                evaluation.test(batches, Rejects(say, strict=strict))
        else:
            evaluation = Evaluation(new_processor(), rejects, delay)
            if report:
                from streamnb.consumers.reports.page import render
                from streamnb.consumers.reports.study import Study

                page = stack.enter_context(replacing(report))
                study = Study(evaluation, spec, classes)
            with reading(dataset) as batches:
                evaluation.run(study.observe(batches) if report else batches)
        summary = evaluation.summary()
        if as_json:
            terminal.print_json(summary)
        else:
            terminal.print_evaluation(summary, reporting=bool(report))
        for note in evaluation.metrics.tally.notes:
            say(note)
        if summary["sorted_by_label"]:
            say("The rows are sorted by label, so these figures mislead: add --shuffle.")
        if report:
            page.write(render(study, dataset.name, shuffled=shuffle))
    if report:
        say(f"Wrote {report}")
