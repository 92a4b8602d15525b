"""The model that a user's options start: a new one, or the stored one if they describe it.

`place` names where it is stored, for errors.
"""

import dataclasses
import logging
from typing import Any

from streamnb import model_file
from streamnb.consumers.errors import UserError, WorkerError
from streamnb.consumers.kafka.options import WorkerOptions
from streamnb.consumers.kafka.state.lineage import EMPTY, Lineage
from streamnb.consumers.kafka.state.replica import Replica
from streamnb.consumers.kafka.state.topics import Topics
from streamnb.consumers.records.schema import LAYOUT, PARTS, Schema
from streamnb.consumers.serving.model import ServedModel
from streamnb.consumers.serving.settings import parse_setting
from streamnb.consumers.serving.spec import ModelSpec

log = logging.getLogger(__name__)

_OTHER_MODEL = "Leave those options out, start a model of its own, or see `streamnb rebuild`."


def asked_schema(options: WorkerOptions) -> Schema:
    named = dataclasses.asdict(options.fields) if options.fields else {}
    moved = {part: name for part, name in named.items() if name != part}
    return dataclasses.replace(options.schema, fields=moved | options.schema.fields)


def schema_beginning_with(served: ServedModel, asked: Schema) -> Schema:
    """That of the model's file, if it has one, with what was asked on top."""
    trained = Schema.from_layout(served.extra.get(LAYOUT, {}))
    schema = trained.changed_by(asked)
    for name, kind in trained.types.items():
        if kind not in (None, schema.types[name]):
            raise UserError(f"the model file has learned {name} as a {kind}, which cannot change")
    return schema


def first_replica(topics: Topics, options: WorkerOptions, snapshot_id: str) -> Replica:
    """Unless the model is empty, its first snapshot is to be kept as its origin."""
    path = options.start_from
    served = ServedModel.load(path, options.model) if path else ServedModel.build(options.model)
    lineage = Lineage(
        topics=topics,
        schema=schema_beginning_with(served, asked_schema(options)),
        classes=sorted(options.classes) if options.classes else None,
        origin=snapshot_id if path or served.model.n_learned else EMPTY,
    )
    return Replica(served, lineage)


def restore(
    data: bytearray, spec: ModelSpec | None, place: str, *, is_rebuilt: bool
) -> tuple[ServedModel, Lineage]:
    """`spec` must describe the snapshot's model, unless a rebuild has changed the model since: the
    options that first started it then still do. Raises ValueError for a damaged snapshot."""
    try:
        served = ServedModel.restore(data, spec)
    except model_file.NewerFileError as error:  # an older snapshot would be no substitute
        raise WorkerError(f"A newer streamnb has written to {place}: {error}") from error
    except UserError as error:
        mismatch = str(error)
    else:
        mismatch = ""
    if mismatch:
        if not is_rebuilt or (served := ServedModel.restore(data)).needs_factory:
            raise WorkerError(f"{place} holds another model: {mismatch}. {_OTHER_MODEL}")
        log.warning("Ignoring the model's options, since it has been rebuilt: %s", mismatch)
    if not (lineage := Lineage.of(served)):
        raise ValueError("it has no marks")
    return served, lineage


def check_options(
    served: ServedModel, lineage: Lineage, topics: Topics, options: WorkerOptions, place: str
) -> None:
    """Workers that read labels or settings differently would not have the same model."""
    options_by_role = {"events": "--events-topic", "control": "--control-topic", "group": "--group"}
    wiring = [
        f"{option} {getattr(lineage.topics, role)}"
        for role, option in options_by_role.items()
        if getattr(lineage.topics, role) != getattr(topics, role)
    ]
    stored, asked = lineage.schema.options(), asked_schema(options)
    wanted = (asked if lineage.generation else lineage.schema.changed_by(asked)).options()
    if lineage.generation:
        wanted = stored | dict(wanted.items() - Schema().options().items())
    elif options.fields:  # it names every part, also those that it leaves where they usually are
        usual = set(PARTS) - asked.fields.keys() - set(lineage.schema.inherited)
        wanted |= {f"--{part}-field": part for part in usual}
    reading = [
        f"{option} {value}" if value else f"no {option}"
        for option, value in stored.items()
        if wanted[option] != value
    ]
    if options.classes and sorted(options.classes) != lineage.classes:
        classes = lineage.classes
        reading.append(f"--classes {','.join(classes)}" if classes else "no --classes")
    if wiring or (reading and not lineage.generation):
        raise WorkerError(
            f"{place} holds a model that was started with "
            f"{' and '.join(sorted(wiring + reading))}. {_OTHER_MODEL}"
        )
    if reading:
        log.warning("Using %s, with which the model was rebuilt", " and ".join(sorted(reading)))
    for name, value in options.model.settings.items():
        if not _is_initial(served, lineage, name, value):
            log.warning(
                "Ignoring %s=%s, which seeds only a new model: use `streamnb set`", name, value
            )


def use_asked_registry(lineage: Lineage, options: WorkerOptions) -> None:
    """The registry may have moved. The next snapshot tells the other commands where."""
    if options.schema.registry and lineage.schema.registry:
        lineage.schema = dataclasses.replace(lineage.schema, registry=options.schema.registry)


def _is_initial(served: ServedModel, lineage: Lineage, name: str, value: Any) -> bool:
    try:
        return parse_setting(served.model, name, str(value)) == served.settings.initial.get(name)
    except ValueError as error:
        if lineage.generation:  # it may have suited the earlier kind of model
            return False
        raise WorkerError(str(error)) from None
