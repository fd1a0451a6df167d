"""A CPU's session that is opened when a photograph first needs it."""

import threading
from collections.abc import Callable

from funduscope.backends.session import Outputs, Session
from funduscope.bundle import Graph
from funduscope.errors import BackendError
from funduscope.system.arrays import Pixels
from funduscope.system.compute import Precision


class DeferredSession(Session):
    precision = Precision.FP32
    prefers_batches = False

    def __init__(self, graph: Graph, open_session: Callable[[], Session]) -> None:
        super().__init__(graph)
        self._open: Callable[[], Session] | None = open_session
        self._session: Session | None = None
        self._lock = threading.Lock()

    def _run(self, batch: Pixels) -> Outputs:
        with self._lock:
            if self._open:
                self._session, self._open = self._open(), None  # which frees the stored graph
        if self._session is None:
            raise BackendError(f"the {self.task} session is closed")
        return self._session.run(batch)

    def close(self) -> None:
        with self._lock:
            self._open = None
            if self._session:
                self._session.close()
