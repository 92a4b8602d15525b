"""Each compiled loop beside its form in Python."""

from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamnb.consumers.kafka.clients.base import Oversized
from streamnb.consumers.records import columns
from streamnb.consumers.records.message import KeptMessage, Message, Refusal

items = st.sampled_from([None, True, False, 0, 1, 1.0, "", "1", "long", b"", b"bytes", (1,), [1]])
names = st.text("abc", max_size=2)


@given(st.lists(items | st.just(Oversized(b"start", 99))))
def test_one_column(column):
    sizes = [len(item) for item in column if isinstance(item, str | bytes)]
    assert columns.lengths(column) == (sum(sizes), max(sizes, default=0))
    assert columns.types(column) == set(map(type, column))
    assert columns.has_none(column) == (None in column)
    assert columns.map_distinct(repr, column) == list(map(repr, column))


@given(st.lists(items.filter(lambda item: item != [1])))
def test_a_column_of_labels(column):
    assert repr(columns.distinct(column)) == repr(dict.fromkeys(column))
    numbers = {"1": 0, 1: 1, None: 2, b"": 3}
    assert columns.look_up(column, numbers).tolist() == [numbers.get(each, -1) for each in column]


def test_attributes_of_items_of_several_types():
    batch = [Message(id=1), Message(), KeptMessage(id=2), Refusal("", ""), SimpleNamespace(id=3)]
    assert columns.attributes(batch * 2, "id") == [1, None, 2, None, 3] * 2


def test_only_short_items_go_to_the_function():
    found = columns.map_short(len, [b"a", b"abc", b"abcd", b"", None], 3, repr)
    assert found == [1, 3, "b'abcd'", "b''", "None"]


def test_one_call_for_each_distinct_item():
    calls = []
    assert columns.map_distinct(calls.append, ["a", 1, True, None] * 3) == [None] * 12
    assert repr(calls) == "['a', 1, True, None]"


@given(st.lists(st.dictionaries(names, items), min_size=1))
def test_records_to_columns_and_back(records):
    keys = sorted(columns.all_keys(records))
    assert keys == sorted(set().union(*records))
    keys.append("missing")
    found = columns.as_records(keys, [columns.values_at(records, key) for key in keys])
    expected = [{k: each[k] for k in keys if each.get(k) is not None} for each in records]
    assert repr(found) == repr(expected)


@pytest.mark.parametrize("given_columns", [[[1]], [[1], []], [[], [1]]])
def test_columns_that_do_not_match(given_columns):
    with pytest.raises(ValueError, match="do not match"):
        columns.as_records(["a", "b"], given_columns)
