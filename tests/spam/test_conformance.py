"""The suite that every model passes, on streams too short for calibration to begin."""

import pytest

from streamnb.spam import labels
from tests.library import test_conformance, test_model_file

pytestmark = pytest.mark.parametrize("kind", ["spam"])

# test_filter.py and test_learning.py have their own versions of these.
NOT_APPLICABLE = {
    "test_the_three_priors",  # needs three classes
    "test_an_explanation_adds_up_to_the_score",  # needs its own labels back
    "test_threads_share_a_model",  # long enough for calibration, which depends on order
    # What a report adds depends on how well the filter judged the message at that time.
    "test_order_does_not_matter",
    "test_merging_equals_one_stream",
    "test_unlearning_undoes_learning",
    "test_a_weight_of_two_is_learning_twice",
    "test_half_life_weighs_events_by_their_age",
}

globals().update(
    (name, test)
    for name, test in vars(test_conformance).items()
    if name.startswith("test_") and name not in NOT_APPLICABLE
)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_damaged_files(kind):
    test_model_file.test_damage_under_a_valid_checksum_is_refused_or_harmless(kind)


@pytest.fixture(autouse=True, scope="module")
def the_suites_labels():
    spam = dict.fromkeys(["b", "c", "never", "other", "new class"], "spam")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(labels, "_SPELLINGS", {**labels._SPELLINGS, **spam, "a": "ham"})
        yield
