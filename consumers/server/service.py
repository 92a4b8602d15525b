"""What a server does, whichever protocol asks: predict, learn, and change settings."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import Any, NoReturn

from streamnb.consumers.errors import Unavailable, UserError
from streamnb.consumers.monitoring.monitor import Monitor
from streamnb.consumers.records.formats.format import Format
from streamnb.consumers.records.joined import id_text
from streamnb.consumers.records.message import Message, Refusal
from streamnb.consumers.records.results import Results
from streamnb.consumers.server.backend import Backend, Refused
from streamnb.consumers.server.limits import BufferBudget
from streamnb.consumers.server.window import has_only_id
from streamnb.consumers.serving.inputs import without_attachments
from streamnb.consumers.serving.model import ServedModel
from streamnb.consumers.serving.settings import check_settings

# A change that another process has made applies about this long after it could.
_REFRESH_INTERVAL = 0.2
_NO_WINDOW = "a label with only an id needs a server that was started with --window; "


class Service:
    """Predictions are made in the event loop. Whatever waits for a disk or a broker is done in one
    other thread, so it never holds them up."""

    def __init__(self, backend: Backend, monitor: Monitor) -> None:
        self.backend, self.monitor = backend, monitor
        self.window = backend.window
        self.buffers = BufferBudget()
        #: Messages since the start. The monitor counts the predictions.
        self.n_labels = self.n_refusals = 0
        self._thread = ThreadPoolExecutor(1, "backend")
        self._waiting: list[tuple[Sequence[Any], asyncio.Future[UserError | None]]] = []
        self._labels_wait = asyncio.Event()
        self._failure: Exception | None = None
        self._use_newest_replica()

    @property
    def served(self) -> ServedModel:
        return self.replica.served

    def predict(
        self, messages: Sequence[Message | Refusal], *, explain: int = 0, interface: str
    ) -> Results:
        """Raises Refused for the first message that cannot be used."""
        with self.replica.lock:
            results = self._processor(explain).predict(messages)
        if results.refusals:
            self._refuse(results, interface)
        self.monitor.answered(interface, results)
        if self.window.is_open:
            for message in messages:
                if isinstance(message, Message):
                    self.keep(id_text(message.id), message)
        return results

    def keep(self, id: str, message: Message) -> None:
        """For a label that comes with only that id."""
        if id:
            slim = without_attachments(message) if self.served.skips_attachments else message
            self.window.keep(id, slim)

    async def learn(
        self, messages: Sequence[Message | Refusal], *, explain: int = 0, interface: str
    ) -> Results:
        """Gives the predictions from before, once all the labels are durable. Raises Refused or
        Unavailable."""
        if self.window.is_open and any(map(has_only_id, messages)):
            messages = await self._in_thread(self.window.completed, messages)
        with self.replica.lock:
            results = self._processor(explain).check(messages)
        for place, why in results.refusals[:1]:
            if has_only_id(messages[place]) and not self.window.is_open:
                results.refusals[0] = place, Refusal(why.reason, _NO_WINDOW + why.detail)
        if messages and not results.refusals:
            self._refuse_during_outage()
            written = asyncio.get_running_loop().create_future()
            self._waiting.append((messages, written))
            self._labels_wait.set()
            if isinstance(outcome := await written, Refused):
                results.refusals.append((outcome.index, outcome.refusal))
            elif outcome:
                raise outcome
        if results.refusals:
            self._refuse(results, interface)
        self.n_labels += len(messages)
        self.monitor.took_labels(interface)
        return results

    async def change_settings(self, changes: Mapping[str, Any]) -> None:
        """All of them, or none. Raises Unavailable, or another UserError for a bad one."""
        check_settings(self.served.model, changes)
        self._refuse_during_outage()
        await self._in_thread(self.backend.change_settings, changes)

    async def write_labels(self) -> NoReturn:
        """Those that come during one write share the next, and so its wait for the disk."""
        while True:
            await self._labels_wait.wait()
            self._labels_wait.clear()
            waiting, self._waiting = self._waiting, []
            outcomes: Sequence[UserError | None]
            try:
                outcomes = await self._in_thread(self._append, [each for each, _ in waiting])
            except Exception as error:  # `keep_current` stops the server if it must
                why = str(error) if isinstance(error, UserError) else "The server has failed."
                outcomes = [Unavailable(why) for _ in waiting]
            for (_, written), outcome in zip(waiting, outcomes, strict=True):
                if not written.cancelled():
                    written.set_result(outcome)
            del waiting  # their messages may be large, and the next may be long in coming

    async def keep_current(self) -> NoReturn:
        """Raises the error that the server cannot go on after."""
        while True:
            try:
                is_behind = await self._in_thread(self._refresh)
            except Unavailable as error:
                raise self._failure or error from None
            if self.backend.replica is not self.replica:
                self._use_newest_replica()
            await asyncio.sleep(0 if is_behind else _REFRESH_INTERVAL)

    async def close(self) -> None:
        await asyncio.wrap_future(self._thread.submit(self._close_backend))
        self._thread.shutdown()

    def _refresh(self) -> bool:
        self.window.maintain()
        return self.backend.refresh()

    def _close_backend(self) -> None:
        if not self._failure:
            self.window.maintain()
        self.backend.close(not self._failure)

    def _append(self, requests: Sequence[Sequence[Message]]) -> list[Refused | None]:
        self.window.write()  # a label may be for a message that was predicted just now
        return self.backend.append(requests)

    def _use_newest_replica(self) -> None:
        self.replica = replica = self.backend.replica
        #: How requests write their messages.
        self.format = Format(replica.lineage.schema.for_requests())
        self._processor = lru_cache(8)(replica.processor)
        self.monitor.served, self.monitor.generation = replica.served, replica.lineage.generation

    def _refuse_during_outage(self) -> None:
        if outage := self.backend.outage:
            raise Unavailable(f"Nothing was written. {outage}")

    def _refuse(self, results: Results, interface: str) -> NoReturn:
        self.n_refusals += len(results.refusals)
        self.monitor.answered(interface, Results(refusals=results.refusals))
        raise Refused(*results.refusals[0])

    def _in_thread[Result](
        self, call: Callable[..., Result], *arguments: Any
    ) -> asyncio.Future[Result]:
        def unless_failed() -> Result:
            """After an error that waiting does not cure, a label may be half learned."""
            if self._failure:
                raise Unavailable("The server is stopping after an error.")
            try:
                return call(*arguments)
            except Exception as error:
                if not isinstance(error, Unavailable):
                    self._failure = error
                raise

        return asyncio.get_running_loop().run_in_executor(self._thread, unless_failed)
