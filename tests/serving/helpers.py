import json

from streamnb import model_file
from streamnb.consumers.records.predictions import encode_parts
from streamnb.consumers.serving.model import ServedModel
from streamnb.consumers.serving.processor import Processor
from streamnb.consumers.serving.spec import ModelSpec


def processor(model="multinomial", settings=None, **options):
    return Processor(ServedModel.build(ModelSpec(model, settings=settings or {})), **options)


def records(results, sources=None):
    return [json.loads(record) for part in encode_parts(results, sources) for record in part]


def reasons(results):
    return [(position, refusal.reason.value) for position, refusal in results.refusals]


def stored(served):
    return model_file.encode(served.capture())


def restarted(served, model=None):
    return ServedModel.restore(stored(served), ModelSpec(model))
