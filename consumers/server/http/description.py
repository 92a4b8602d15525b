"""What the console shows of a model, and needs to know to write messages for it."""

import time
from dataclasses import asdict
from typing import Any

from streamnb.consumers.kafka.state.replica import Replica
from streamnb.consumers.records.message import label_name
from streamnb.consumers.records.schema import Fields
from streamnb.consumers.reports.inspection import top_features

# Ranking reads the whole vocabulary while predictions wait, so it gets this share of the time.
_SHARE_OF_TIME = 0.005
_NEGLIGIBLE_SECONDS = 0.002
_MOST_RANKED_CLASSES = 20


class ModelDescription:
    def __init__(self) -> None:
        self._asked: object = None
        self._ranked: dict[str, list[dict[str, Any]]] = {}
        self._stale_at = 0.0

    def of(self, replica: Replica, top: int) -> dict[str, Any]:
        served, lineage = replica.served, replica.lineage
        model = served.model
        with replica.lock:
            priors = {label: model.p_class(label) for label in model.classes_}
            asked, began = (lineage.generation, top, len(priors)), time.monotonic()
            if asked != self._asked or began >= self._stale_at:
                largest = sorted(priors, key=priors.__getitem__)[-_MOST_RANKED_CLASSES:]
                self._ranked = {label_name(y): top_features(model, y, top) for y in largest if top}
                cost = time.monotonic() - began
                self._asked = asked
                self._stale_at = began + (cost > _NEGLIGIBLE_SECONDS) * cost / _SHARE_OF_TIME
        names = {label_name(label): prior for label, prior in priors.items()}
        return {
            "model": model.kind,
            "reads": "anything" if served.has_pipeline else model.reads,
            "gives_verdicts": model.gives_verdicts,
            "fields": asdict(Fields(**lineage.schema.for_requests().fields)),
            "allowed_classes": lineage.classes,
            "classes": {
                name: {"prior": prior, "top_features": self._ranked.get(name, [])}
                for name, prior in names.items()
            },
        }
