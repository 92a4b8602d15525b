"""What came of a batch in which each event stands or falls by itself."""

from typing import NamedTuple

import numpy as np


class Outcome(NamedTuple):
    """All but `errors` have an entry for each event, which means nothing for one that failed."""

    #: From before the event was learned, with a column for each class that the model has now.
    probabilities: np.ndarray
    #: How many events the model had learned before it, and how many classes it knew.
    n_learned: list[int]
    n_classes: list[int]
    #: Why events failed, by their place in the batch.
    errors: dict[int, BaseException]
    #: Empty unless the model gives verdicts.
    verdicts: list[str]
