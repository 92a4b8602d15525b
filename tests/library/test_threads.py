"""One model among threads, and across a fork."""

import collections
import os
import signal
import threading
import time

import pytest

from streamnb import AutoTune, MultinomialNB


class Pausing(collections.UserDict):
    """An event that runs a function each time it is read, while the model is locked."""

    def __init__(self, pause):
        super().__init__(win=1)
        self.pause = pause

    def items(self):
        self.pause()
        return self.data.items()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fork_beside_a_busy_thread_gives_the_child_a_whole_model():
    model, inner = MultinomialNB(), MultinomialNB()
    reading, stop = threading.Event(), threading.Event()

    def pause():
        reading.set()
        time.sleep(0.002)
        inner.predict_one("a second lock, taken while the fork waits for the first")

    def learn():
        while not stop.is_set():
            model.learn_many([Pausing(pause)] * 5, ["a"] * 5)

    thread = threading.Thread(target=learn)
    thread.start()
    try:
        for _ in range(3):
            reading.clear()
            reading.wait()
            if not (child := os.fork()):
                try:
                    signal.alarm(10)
                    model.learn_one("win", "a")
                    os._exit(model.n_learned % 5 != 1 or model.predict_one("win") != "a")
                finally:
                    os._exit(2)
            assert os.waitpid(child, 0)[1] == 0
    finally:
        stop.set()
        thread.join()


def test_a_waiting_thread_goes_before_the_next_batch():
    model, reading, asked, seen = MultinomialNB(), threading.Event(), threading.Event(), []

    def pause():
        reading.set()
        asked.wait()
        time.sleep(0.02)

    def learn():
        for _ in range(6):
            model.learn_many([Pausing(pause)], ["a"])

    thread = threading.Thread(target=learn)
    thread.start()
    reading.wait()
    asked.set()
    model.predict_one(Pausing(lambda: seen.append(model.n_learned)))
    thread.join()
    assert seen[0] <= 3


@pytest.mark.parametrize("method", ["explain_one", "top_features", "score_many"])
def test_a_call_that_ends_in_another_thread_does_not_stop_the_tuning(method):
    tuned, alone = AutoTune(), AutoTune()
    xs, ys = ["win cash", "team lunch"] * 10, ["spam", "ham"] * 10
    argument = {"explain_one": "win", "top_features": "spam", "score_many": ["win"]}[method]

    def after_another_threads_call():
        thread = threading.Thread(target=getattr(tuned, method), args=[argument])
        thread.start()
        thread.join()
        yield from xs

    for model, batch in [(tuned, after_another_threads_call()), (alone, xs)]:
        model.learn_many(xs[:2], ys[:2])
        model.learn_many(batch, ys)
    assert tuned.losses == alone.losses != {}
