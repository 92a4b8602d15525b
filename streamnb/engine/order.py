"""The order of the classes."""

from typing import Any

import numpy as np
from cython.cimports.streamnb.engine.core import Engine


def sort_new_classes(engine: Engine, n_old: int) -> None:
    """Sorts the classes after the first `n_old`, if their labels can be compared."""
    with engine.lock:
        labels: list[Any] = engine.classes.labels
        try:
            order = sorted(range(n_old, len(labels)), key=labels.__getitem__)
        except TypeError:
            return
        if order == sorted(order):
            return
        order = [*range(n_old), *order]
        labels = [labels[c] for c in order]
        index = {label: c for c, label in enumerate(labels)}
        counted = engine.classes.state()
        places = np.array(order, np.intp)
        # Nothing from here on runs Python code, where Ctrl-C could stop it.
        engine.classes.hold(counted["events"][places].tolist(), counted["weights"][places].tolist())
        engine.classes.assign(labels, index, [])
        if engine.prior_array is not None:
            engine.set_prior(engine.prior, engine.prior_array[places])
        for store in engine.stores:
            for start in range(0, len(store.rows), 1024):  # so that the model is never copied whole
                cells = store.rows[start : start + 1024, 1:]
                cells[:] = cells.reshape(len(cells), len(order), -1)[:, places].reshape(cells.shape)
            store.refresh()
