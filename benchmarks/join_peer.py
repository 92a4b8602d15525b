"""Quix Streams on the first half of a join: it repartitions events by id and keeps them, exactly
once. It gives no labels. Prints the CPU seconds from its first event to its last."""

import sys
import time
from typing import Any

from quixstreams import Application


def main(broker: str, topic: str, count: int) -> None:
    app = Application(
        broker,
        consumer_group=f"{topic}.quix",
        auto_offset_reset="earliest",
        processing_guarantee="exactly-once",
        producer_extra_config={"linger.ms": 20},
        loglevel="WARNING",
    )
    began, kept = 0.0, 0

    def start_clock(_event: Any) -> None:
        nonlocal began
        began = began or time.process_time()

    def keep(event: Any, state: Any) -> None:
        nonlocal kept
        state.set("event", event)
        if (kept := kept + 1) == count:
            app.stop()

    events = app.dataframe(app.topic(topic, value_deserializer="json"))
    events.update(start_clock).group_by("id").update(keep, stateful=True)
    app.run()
    print(time.process_time() - began)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
