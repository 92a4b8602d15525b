"""The state of pipeline steps as plain data, and back.

The data never says what to import or call. It is poured into a mould: the same steps, as the
user's factory built them. Code stays the mould's own, and an object that came into being during
learning is made the way that the step makes it, by a `defaultdict`'s factory.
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
_KEEP = "keep"  # the mould's own value stands


class CannotKeep(Exception):
    """A value that is not plain data, or that the mould has no place for."""


def extract(value: Any, mould: Any, seen: set[int]) -> Any:
    """A copy of `value` that `pour` can put into `mould`. `seen` starts empty."""
    kind = type(value)
    if kind in _SCALARS:
        return value
    if isinstance(value, np.generic):
        return ["number", np.array([value])] if value.dtype.kind == "f" else value.item()
    if isinstance(value, _CODE) or id(value) in seen:
        if type(mould) is not kind:
            raise CannotKeep(f"a {kind.__name__} that it took on while learning")
        return [_KEEP]
    if kind in _SEQUENCES.values() or (isinstance(value, tuple) and type(mould) is kind):
        moulds = _item_moulds(mould, len(value))
        items = [extract(item, each, seen) for item, each in zip(value, moulds, strict=True)]
        return ["sequence", kind.__name__, items, getattr(value, "maxlen", None)]
    if kind in _MAPPINGS.values() or kind is collections.defaultdict:
        return _extract_mapping(value, mould, seen)
    if kind is np.ndarray and value.dtype.kind in "biuf" and value.dtype.itemsize in (4, 8):
        return ["array", value.copy()]
    if kind in _TIMES.values():
        return ["time", kind.__name__, value.isoformat()]
    if value is mould or (_is_opaque(value) and type(mould) is kind and (value == mould) is True):
        return [_KEEP]  # a constant, such as a timedelta or a logger
    if type(mould) is not kind:
        if _STATISTICS.get(kind.__name__) is not kind:
            raise CannotKeep(f"a {kind.__name__} that it made while learning")
        mould = kind()
    seen.add(id(value))
    return ["object", kind.__name__, extract(_state_of(value), _state_of(mould), seen)]


def pour(data: Any, mould: Any) -> Any:
    """The value that `data` describes. What can be changed in `mould` is changed in place."""
    match data:
        case _ if type(data) in _SCALARS:
            if isinstance(mould, _CODE):
                raise CannotKeep("data where the factory has code")
            return data
        case ["keep"]:
            return mould
        case ["number", np.ndarray() as array]:
            return array[0]
        case ["array", np.ndarray() as array]:
            return array.copy()
        case ["time", name, text]:
            return _TIMES[name].fromisoformat(text)
        case ["sequence", name, items, maxlen]:
            return _pour_sequence(name, items, maxlen, mould)
        case ["mapping", name, keys, values]:
            return _pour_mapping(name, keys, values, mould)
        case ["object", name, state]:
            target = mould if type(mould).__name__ == name else _STATISTICS[name]()
            _set_state(target, pour(state, _state_of(target)))
            return target
    raise CannotKeep("something that is not a step's state")


def _item_moulds(mould: Any, count: int) -> list[Any]:
    known = list(mould[:count]) if isinstance(mould, list | tuple) else []
    return known + [None] * (count - len(known))


def _value_mould(mould: Any, key: Any) -> Any:
    if isinstance(mould, dict | VectorDict) and key in mould:
        return mould[key]
    factory = mould.default_factory if isinstance(mould, collections.defaultdict) else None
    return factory() if factory else None


def _extract_mapping(value: Any, mould: Any, seen: set[int]) -> list[Any]:
    name = type(value).__name__
    if type(value) is collections.defaultdict and type(mould) is not collections.defaultdict:
        name = getattr(value.default_factory, "__name__", "")
        if _DEFAULT_FACTORIES.get(name) is not value.default_factory:
            raise CannotKeep("a defaultdict that it made while learning")
        name = f"default {name}"
    keys, values = list(value.keys()), list(value.values())
    if not _SCALARS.issuperset(map(type, values)):
        values = [extract(item, _value_mould(mould, key), seen) for key, item in value.items()]
    if not _SCALARS.issuperset(map(type, keys)):
        keys = [extract(key, None, seen) for key in keys]
    return ["mapping", name, keys, values]


def _pour_mapping(name: str, keys: list[Any], values: list[Any], mould: Any) -> Any:
    if type(mould).__name__ != name:
        if name.startswith("default "):
            mould = collections.defaultdict(_DEFAULT_FACTORIES[name.removeprefix("default ")])
        else:
            mould = _MAPPINGS[name]()
    keys = [pour(key, None) for key in keys]
    items = [(k, pour(v, _value_mould(mould, k))) for k, v in zip(keys, values, strict=True)]
    mould.clear()
    for key, item in items:
        mould[key] = item
    return mould


def _pour_sequence(name: str, items: list[Any], maxlen: int | None, mould: Any) -> Any:
    poured = list(map(pour, items, _item_moulds(mould, len(items))))
    if type(mould).__name__ != name or isinstance(mould, frozenset):
        return collections.deque(poured, maxlen) if name == "deque" else _SEQUENCES[name](poured)
    if isinstance(mould, tuple):
        return tuple.__new__(type(mould), poured)
    mould.clear()
    (mould.update if isinstance(mould, set) else mould.extend)(poured)
    return mould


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
        raise CannotKeep(f"a {type(value).__name__}")
    try:
        state: Any = object.__getstate__(value)
    except TypeError:
        raise CannotKeep(f"a {type(value).__name__}") from None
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
                    raise CannotKeep("data where the factory has code")
            else:
                object.__setattr__(target, name, value)
