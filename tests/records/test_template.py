import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamnb.consumers.records.template import Cells, fill

cells = st.binary().map(lambda cell: cell.replace(b"\n", b""))


@given(st.lists(st.tuples(cells, cells, cells)), st.binary(), st.binary())
def test_each_row_is_the_template_with_its_cells(rows, before, between):
    def template():
        firsts = Cells(b"".join(b"%b\n" % row[0] for row in rows))
        others = Cells(b"".join(b"%b\n%b\n" % row[1:] for row in rows))
        return [before, b"[", firsts, others, between, others]

    expected = [before + b"[" + first + second + between + third for first, second, third in rows]
    assert fill(template(), len(rows), True) == expected
    assert fill(template(), len(rows), False) == b"".join(expected)


@pytest.mark.parametrize("data", [b"", b"1\n", b"1\n2"])
def test_too_few_cells(data):
    with pytest.raises(ValueError, match="too few"):
        fill([Cells(data)], 2, True)
