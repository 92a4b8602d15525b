"""The model that a rebuild begins with, what it leaves out, and the report on it."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from streamnb import model_file
from streamnb.consumers.errors import UserError, WorkerError
from streamnb.consumers.kafka.clients.base import Partition
from streamnb.consumers.kafka.state.exclusions import Exclusions
from streamnb.consumers.kafka.state.label_log import describe
from streamnb.consumers.kafka.state.lineage import EMPTY, Lineage
from streamnb.consumers.kafka.state.offset_ranges import Ranges, below, outside, size
from streamnb.consumers.kafka.state.replica import Replica
from streamnb.consumers.kafka.state.starting import schema_beginning_with
from streamnb.consumers.records.schema import Schema
from streamnb.consumers.serving.model import ServedModel
from streamnb.consumers.serving.recipe import Recipe
from streamnb.consumers.serving.spec import ModelSpec

# What `--reset` does to a schema.
_RESETS: dict[str, dict[str, Any]] = {
    "columns": {"columns": [], "types": {}},
    "ignore": {"ignore": []},
    "unwrap": {"unwrap": None},
    "schema_registry": {"registry": None},
}


@dataclass(frozen=True, kw_only=True)
class RebuildOptions:
    """What is not named stays as the model has it."""

    without: Exclusions = field(default_factory=Exclusions)
    model: ModelSpec = field(default_factory=ModelSpec)
    #: The field for some parts of a message, such as `{"text": "body"}`.
    fields: Mapping[str, str] = field(default_factory=dict)
    schema: Schema = field(default_factory=Schema)
    classes: Sequence[str] | None = None
    #: Parameters, or "classes", to return to their defaults.
    reset: Collection[str] = ()
    #: Begin with this model file, or with an empty model, instead of what the model began with.
    start_from: Path | str | None = None
    from_scratch: bool = False
    dry_run: bool = False

    def __post_init__(self) -> None:
        if self.start_from and self.from_scratch:
            raise UserError("give either --from or --from-scratch")

    @property
    def has_new_origin(self) -> bool:
        return bool(self.start_from or self.from_scratch)


def new_replica(
    old: Lineage,
    recipe: Recipe,
    options: RebuildOptions,
    file: bytes | None,
    fetch: Callable[[str], bytes | bytearray],
    labels_id: str | None,
) -> Replica:
    """`file` is what `options` begin with, if they do. `fetch` gives the old model's origin."""
    recipe = recipe.without(set(options.reset) - {"classes", *_RESETS})
    origin = EMPTY if options.has_new_origin or not old.origin else old.origin
    if file is not None:
        try:
            served = recipe.restore(file, options.model)
        except (model_file.ModelFileError, UserError) as error:
            raise UserError(f"{options.start_from}: {error}") from error
        origin = "the file"
    elif origin == EMPTY:
        served = recipe.build(options.model)
    else:
        try:
            served = recipe.restore(fetch(origin), options.model)
        except (ValueError, UserError) as error:
            raise WorkerError(
                f"The model began with a file, which cannot be used: {error}. Begin with "
                "--from FILE, or drop what the file had learned with --from-scratch."
            ) from error
    for name in set(options.reset) & Recipe.of(served).chosen.keys() if origin != EMPTY else ():
        raise WorkerError(f"The model begins with a file that has its own {name}.")
    classes = options.classes or (None if "classes" in options.reset else old.classes)
    lineage = Lineage(
        topics=old.topics,
        schema=_new_schema(old.schema, options, served if file is not None else None),
        classes=sorted(classes) if classes else None,
        labels_id=labels_id,
        generation=old.generation,
        origin=origin,
        had_spam_filter=old.had_spam_filter or recipe.is_spam_filter,
    )
    lineage.continue_from(served)
    return Replica(served, lineage)


def _new_schema(old: Schema, options: RebuildOptions, file: ServedModel | None) -> Schema:
    for name in _RESETS.keys() & set(options.reset):
        old = replace(old, **_RESETS[name])
    if file and (trained := schema_beginning_with(file, Schema())).columns:
        chosen = {part: name for part, name in old.fields.items() if part not in old.inherited}
        old = trained.changed_by(replace(old, fields=chosen, types={}, columns=[]))
    return old.changed_by(
        replace(options.schema, fields={**options.fields, **options.schema.fields})
    )


def exclude(
    replica: Replica,
    partitions: Iterable[Partition],
    earlier: Mapping[int, Ranges],
    named: Mapping[Partition, Ranges],
) -> None:
    for partition in partitions:
        ranges = [*earlier.get(partition[1], []), *named.get(partition, [])]
        for start, stop in below(replica.mark(partition), ranges):
            if learned := outside(start, stop, replica.lineage.excluded.get(partition[1], [])):
                raise WorkerError(
                    f"The file that the model begins with has learned "
                    f"{describe(partition, *learned[0])}, so they cannot be left out. Begin "
                    "with an earlier file (--from), or with none (--from-scratch)."
                )
        if ranges:
            replica.exclude(partition, ranges)


def report(
    replica: Replica,
    named: Mapping[Partition, Ranges],
    missing: Collection[str],
    before: dict[str, Any] | None,
) -> dict[str, Any]:
    return {
        "generation": replica.lineage.generation,
        "left_out": {
            str(number): [[start, stop - 1] for start, stop in ranges]
            for (_, number), ranges in named.items()
        },
        "excluded": sum(map(size, replica.lineage.excluded.values())),
        "ids_not_found": sorted(missing),
        "began_with_file": replica.lineage.origin != EMPTY,
        "labels_topic": replica.lineage.topics.labels,
        "warnings": replica.served.warnings,
        "before": before,
        "after": figures(replica.served),
    }


def figures(served: ServedModel) -> dict[str, Any]:
    return {
        "model": served.model.kind,
        "learned": served.model.n_learned,
        "features": served.model.n_features,
        "accuracy": served.metrics.accuracy,
        "log_loss": served.metrics.log_loss,
    }
