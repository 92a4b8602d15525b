"""Labels that differ only in how they were typed."""

import pytest

from streamnb.consumers.records.message import Message
from tests.serving.helpers import processor

TYPED = ["Bug", "bug", " BUG ", "ｂｕｇ", "idea", "Idea"]


@pytest.mark.parametrize("size", [1, 2, 6])
@pytest.mark.parametrize(
    ("classes", "expected"),
    [
        (None, {"Bug": 4, "idea": 2}),
        (["BUG", "IDEA"], {"BUG": 4, "IDEA": 2}),
        (["bug", "Bug", "idea"], {"Bug": 3, "bug": 1, "idea": 2}),
    ],
)
def test_they_are_one_class_unless_both_are_listed(size, classes, expected):
    ours, messages = processor(classes=classes), [Message("hi", label) for label in TYPED]
    for start in range(0, len(messages), size):
        assert not ours.learn(messages[start : start + size]).refusals
    assert ours.served.model.class_counts == expected


def test_a_model_that_has_both_as_classes_keeps_them_apart():
    ours = processor()
    for label in "Bug", "bug":
        ours.served.model.learn_one("hi", label)
    ours.learn([Message("hi", "bug")])
    assert ours.served.model.class_counts == {"Bug": 1, "bug": 2}
