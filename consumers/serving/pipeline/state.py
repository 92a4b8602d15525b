"""The state of pipeline steps as plain data, and back.

The data never says what to import or call. It is loaded into a template: the same steps, fresh
from the user's factory. Functions and classes always come from the template, and an object that a
step made while learning is made again in the same way, by a `defaultdict`'s factory.
"""

import collections
import datetime
import enum
import functools
import operator
import random
import re
import types
from pathlib import PurePath
from typing import Any

import numpy as np
from river import stats
from river.utils import VectorDict

_SCALARS = frozenset({type(None), bool, int, float, str, bytes})
_CODE = (
    type,
    types.FunctionType,
    types.BuiltinFunctionType,
    types.MethodType,
    types.MethodDescriptorType,
    types.MethodWrapperType,
    types.ModuleType,
    functools.partial,
    operator.itemgetter,
    operator.attrgetter,
    operator.methodcaller,
    re.Pattern,
    np.ufunc,
)
_SEQUENCES = {kind.__name__: kind for kind in (list, tuple, set, frozenset, collections.deque)}
_MAPPINGS = {
    kind.__name__: kind for kind in (dict, collections.Counter, collections.OrderedDict, VectorDict)
}
_TIMES = {kind.__name__: kind for kind in (datetime.datetime, datetime.date)}
# What a step may make for itself without a defaultdict.
_DEFAULT_FACTORIES = {kind.__name__: kind for kind in (int, float, list, set, dict)}
_STATISTICS = {
    kind.__name__: kind
    for kind in (stats.Count, stats.Sum, stats.Mean, stats.Var, stats.Min, stats.Max, stats.Mode)
}
_KEEP = "keep"  # the template's own value stands


class UnsupportedState(Exception):
    """A value that is not plain data, or that the template has no place for."""


def dump_state(value: Any, template: Any, seen: set[int]) -> Any:
    """A copy of `value` that `load_state` can put into `template`. `seen` starts empty."""
    kind = type(value)
    if kind in _SCALARS:
        return value
    if isinstance(value, np.generic):
        return ["number", np.array([value])] if value.dtype.kind == "f" else value.item()
    if isinstance(value, _CODE) or id(value) in seen:
        if type(template) is not kind:
            raise UnsupportedState(f"a {kind.__name__} that it took on while learning")
        return [_KEEP]
    if kind in _SEQUENCES.values() or (isinstance(value, tuple) and type(template) is kind):
        templates = _item_templates(template, len(value))
        items = [dump_state(item, each, seen) for item, each in zip(value, templates, strict=True)]
        if isinstance(value, set | frozenset):  # equal sets may have their items in other orders
            items.sort(key=repr)
        return ["sequence", kind.__name__, items, getattr(value, "maxlen", None)]
    if kind in _MAPPINGS.values() or kind is collections.defaultdict:
        return _dump_mapping(value, template, seen)
    if kind is np.ndarray and value.dtype.kind in "biuf" and value.dtype.itemsize in (4, 8):
        return ["array", value.copy()]
    if kind in _TIMES.values():
        return ["time", kind.__name__, value.isoformat()]
    if value is template or (
        _is_opaque(value) and type(template) is kind and (value == template) is True
    ):
        return [_KEEP]  # a constant, such as a timedelta or a logger
    if type(template) is not kind:
        if _STATISTICS.get(kind.__name__) is not kind:
            raise UnsupportedState(f"a {kind.__name__} that it made while learning")
        template = kind()
    seen.add(id(value))
    return ["object", kind.__name__, dump_state(_state_of(value), _state_of(template), seen)]


def load_state(data: Any, template: Any) -> Any:
    """The value that `data` describes. What can be changed in `template` is changed in place."""
    match data:
        case _ if type(data) in _SCALARS:
            if isinstance(template, _CODE):
                raise UnsupportedState("data where the factory has code")
            return data
        case ["keep"]:
            return template
        case ["number", np.ndarray() as array]:
            return array[0]
        case ["array", np.ndarray() as array]:
            return array.copy()
        case ["time", name, text]:
            return _TIMES[name].fromisoformat(text)
        case ["sequence", name, items, maxlen]:
            return _load_sequence(name, items, maxlen, template)
        case ["mapping", name, keys, values]:
            return _load_mapping(name, keys, values, template)
        case ["object", name, state]:
            target = template if type(template).__name__ == name else _STATISTICS[name]()
            _set_state(target, load_state(state, _state_of(target)))
            return target
    raise UnsupportedState("something that is not a step's state")


def _item_templates(template: Any, count: int) -> list[Any]:
    known = list(template[:count]) if isinstance(template, list | tuple) else []
    return known + [None] * (count - len(known))


def _value_template(template: Any, key: Any) -> Any:
    if isinstance(template, dict | VectorDict) and key in template:
        return template[key]
    factory = template.default_factory if isinstance(template, collections.defaultdict) else None
    return factory() if factory else None


def _dump_mapping(value: Any, template: Any, seen: set[int]) -> list[Any]:
    name = type(value).__name__
    if type(value) is collections.defaultdict and type(template) is not collections.defaultdict:
        name = getattr(value.default_factory, "__name__", "")
        if _DEFAULT_FACTORIES.get(name) is not value.default_factory:
            raise UnsupportedState("a defaultdict that it made while learning")
        name = f"default {name}"
    keys, values = list(value.keys()), list(value.values())
    if not _SCALARS.issuperset(map(type, values)):
        values = [
            dump_state(item, _value_template(template, key), seen) for key, item in value.items()
        ]
    if not _SCALARS.issuperset(map(type, keys)):
        keys = [dump_state(key, None, seen) for key in keys]
    return ["mapping", name, keys, values]


def _load_mapping(name: str, keys: list[Any], values: list[Any], template: Any) -> Any:
    if type(template).__name__ != name:
        if name.startswith("default "):
            template = collections.defaultdict(_DEFAULT_FACTORIES[name.removeprefix("default ")])
        else:
            template = _MAPPINGS[name]()
    keys = [load_state(key, None) for key in keys]
    items = [
        (k, load_state(v, _value_template(template, k))) for k, v in zip(keys, values, strict=True)
    ]
    template.clear()
    for key, item in items:
        template[key] = item
    return template


def _load_sequence(name: str, items: list[Any], maxlen: int | None, template: Any) -> Any:
    loaded = list(map(load_state, items, _item_templates(template, len(items)), strict=False))
    if type(template).__name__ != name or isinstance(template, frozenset):
        return collections.deque(loaded, maxlen) if name == "deque" else _SEQUENCES[name](loaded)
    if isinstance(template, tuple):
        return tuple.__new__(type(template), loaded)
    template.clear()
    (template.update if isinstance(template, set) else template.extend)(loaded)
    return template


def _is_native_statistic(value: Any) -> bool:
    return type(value).__module__.startswith("river._river_rust") and hasattr(value, "__setstate__")


def _is_opaque(value: Any) -> bool:
    """Only a class written in Python, on bases written in Python, keeps all its state in sight."""
    new = type(value).__new__
    in_python = new is object.__new__ or isinstance(new, types.FunctionType)
    return not in_python or isinstance(value, enum.Enum | PurePath)


def _state_of(value: Any) -> Any:
    if isinstance(value, random.Random):
        return value.getstate()
    if isinstance(value, np.random.RandomState):
        return value.get_state(legacy=False)
    if isinstance(value, np.random.Generator):
        return value.bit_generator.state
    if _is_native_statistic(value):
        return value.__getstate__()
    if _is_opaque(value):
        raise UnsupportedState(f"a {type(value).__name__}")
    try:
        state: Any = object.__getstate__(value)
    except TypeError:
        raise UnsupportedState(f"a {type(value).__name__}") from None
    attributes, slots = state if isinstance(state, tuple) else (state, None)
    return {**(attributes or {}), **(slots or {})}


def _set_state(target: Any, state: Any) -> None:
    if isinstance(target, random.Random):
        target.setstate(state)
    elif isinstance(target, np.random.RandomState):
        target.set_state(state)
    elif isinstance(target, np.random.Generator):
        target.bit_generator.state = state
    elif _is_native_statistic(target):
        target.__setstate__(state)
    else:
        # An attribute that a newer version of the step has added keeps the factory's value.
        for name, value in state.items():
            if name.startswith("__") or isinstance(getattr(type(target), name, None), _CODE):
                if value is not getattr(target, name, None):
                    raise UnsupportedState("data where the factory has code")
            else:
                object.__setattr__(target, name, value)
