"""Run whatever the clinic has configured, and follow its settings as they change."""

import logging
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import dataclass, field
from datetime import date
from functools import lru_cache, partial
from typing import Any, Self, cast

from funduscope.clinic.arrivals import receiving
from funduscope.clinic.cameras import register
from funduscope.clinic.outbox import queue
from funduscope.clinic.outbox.queue import Target
from funduscope.clinic.patients import erasure
from funduscope.clinic.programme import syncing
from funduscope.clinic.settings import connections, load_settings
from funduscope.clinic.settings.connections import Connections
from funduscope.clinic.settings.languages import adopt_language
from funduscope.clinic.upkeep import backup
from funduscope.connect import dicom_in, dicom_out, worklist
from funduscope.connect.delivery import deliver_next
from funduscope.connect.fhir_out import FhirServer
from funduscope.connect.receiver import Receiver
from funduscope.errors import FunduscopeError, RecordsError, UnreachableError, one_line
from funduscope.locale import ENGLISH, set_default
from funduscope.records.order import Appointment
from funduscope.screener import Screener
from funduscope.store import Store

log = logging.getLogger("funduscope")

Listen = Callable[[Connections], AbstractContextManager[object]]

_TICK, _WORKLIST_EVERY, _SYNC_EVERY, _LAST_STEP = 1, 30, 120, 5  # seconds
_TLS = ("address", "tls_cert", "tls_key")


@dataclass
class _Listener:
    listen: Listen
    settings: tuple[str, ...]  # that it depends on, with its port first
    opened_with: list[object] | None = None
    stack: ExitStack = field(default_factory=ExitStack)

    def follow(self, current: Connections) -> None:
        if (wanted := [getattr(current, name) for name in self.settings]) != self.opened_with:
            self.opened_with = None
            self.stack.close()
            if wanted[0]:
                self.stack.enter_context(self.listen(current))
            self.opened_with = wanted


class Services:
    """`overrides` are settings from the command line, and `http` opens the front end's port.

    Each job has its own thread, so that a peer which hangs holds up nothing else.
    """

    def __init__(
        self, store: Store, screener: Screener, overrides: Mapping[str, Any], http: Listen
    ) -> None:
        self._store, self._screener, self.overrides = store, screener, overrides
        self.connections = connections.load(store).changed(**overrides)
        self.faults: dict[str, str] = {}
        """By job, for as long as it keeps failing."""
        self._worklist: tuple[date, list[Appointment]] = date.today(), []
        self._asked: tuple[Connections, float] | None = None
        self._tried: dict[object, object] = {}
        dicom = ("dicom_port", "ae_title", "senders", "call_back", "dicom_tls", "tls_ca", *_TLS)
        self._receiver = Receiver(store)
        self._listeners = {
            "DICOM in": _Listener(partial(dicom_in.listening, self._receiver), dicom),
            "HTTP": _Listener(http, ("http_port", *_TLS)),
        }
        self._fhir = lru_cache(1)(FhirServer)  # it keeps its access token
        self._stopping = threading.Event()
        self._threads: list[threading.Thread] = []
        self._flagged = [
            target
            for target, name in ((Target.PACS, "pacs"), (Target.FHIR, "fhir_server"))
            if overrides.get(name)
        ]

    @property
    def appointments(self) -> list[Appointment]:
        """Today's, as the worklist last gave them."""
        day, found = self._worklist
        return found if day == date.today() and self.connections.worklist else []

    def open_port(self, name: str) -> int | None:
        """Where the service that this setting switches on is really listening."""
        opened = (each.opened_with for each in self._listeners.values() if each.settings[0] == name)
        return next((cast(int | None, settings[0]) for settings in opened if settings), None)

    def open_ports(self) -> None:
        """At once, for a caller that wants to fail if one cannot be opened."""
        for listener in self._listeners.values():
            listener.follow(self.connections)

    def __enter__(self) -> Self:
        adopt_language(self._store)
        if self.connections.any_on:
            with suppress(RecordsError):  # a full disk shows in each job's fault
                queue.flag_targets(self._store, self._flagged)
                queue.wake(self._store)
        jobs: dict[str, Callable[[], object]] = {
            "Settings": self._reload,
            **{name: partial(self._follow, each) for name, each in self._listeners.items()},
            "Screening": self._screen,
            "Worklist": self._ask_worklist,
            "Sync": self._sync,
            "Calibration": self._recalibrate,
            "Retention": partial(self._keep_up, erasure.erase_expired),
            "Backup": partial(self._keep_up, backup.back_up_if_due),
            **{target.label: partial(self._deliver, target) for target in Target},
        }
        for name, job in jobs.items():
            self._threads.append(
                threading.Thread(None, self._repeat, name, (name, job), daemon=True)
            )
            self._threads[-1].start()
        return self

    def __exit__(self, *exception: object) -> None:
        """A job that is cut short loses nothing, so none is waited for long."""
        self._stopping.set()
        deadline = time.monotonic() + _LAST_STEP
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))
        for listener in self._listeners.values():
            listener.stack.close()
        set_default(ENGLISH)

    def _repeat(self, name: str, job: Callable[[], object]) -> None:
        """A job returns True if it has more to do at once, and None if it did not run."""
        while not self._stopping.is_set():
            more = None
            try:
                if (more := job()) is not None:
                    self.faults.pop(name, None)
            except Exception as error:  # a thread that died would stop its service unseen
                if self.faults.get(name) != one_line(error):
                    bug = not isinstance(error, FunduscopeError)
                    log.warning("%s: %s", name, one_line(error), exc_info=bug)
                self.faults[name] = one_line(error)
            if not more:
                self._stopping.wait(_TICK)

    def _reload(self) -> bool:
        adopt_language(self._store)
        self.connections = connections.load(self._store).changed(**self.overrides)
        queue.flag_targets(self._store, self._flagged)
        return False

    def _follow(self, listener: _Listener) -> bool:
        listener.follow(self.connections)
        return False

    def _screen(self) -> bool:
        self._receiver.record_refusals()
        visits = receiving.screen_quiet(self._screener, self._store, self.connections.quiet_seconds)
        if visit := next(visits, None):
            log.info("Screened a received study: visit %s", visit.id)
        return visit is not None

    def _ask_worklist(self) -> bool | None:
        current, now = self.connections, time.monotonic()
        if not current.worklist:
            return False
        if self._asked and self._asked[0] == current and now < self._asked[1] + _WORKLIST_EVERY:
            return None
        self._asked = current, now
        self._worklist = date.today(), worklist.todays_appointments(current)
        return False

    def _keep_up(self, chore: Callable[[Store, date], object]) -> bool | None:
        """A daily one. It is tried each hour, and whenever the settings change."""
        occasion = (load_settings(self._store), time.time() // 3600)
        if self._tried.get(chore) == occasion:
            return None
        self._tried[chore] = occasion
        chore(self._store, date.today())
        return False

    def _recalibrate(self) -> bool | None:
        """Once after each start, since only an upgrade or `--bundle` changes the networks."""
        if "calibration" in self._tried:
            return None
        self._tried["calibration"], bundle = True, self._screener.bundle
        with self._store.reading() as db:
            cameras = register.read_all(db, 0)
        for camera in cameras:
            if camera.in_service and not camera.in_service.fits(bundle):
                from funduscope.clinic.cameras.recalibration import recalibrate  # SciPy is large

                recalibrate(self._store, bundle, camera)
        return False

    def _sync(self) -> bool | None:
        """A place that is out of reach is no fault: Status shows how long things have waited."""
        occasion = (load_settings(self._store).sync_place, time.time() // _SYNC_EVERY)
        if self._tried.get("sync") == occasion:
            return None
        self._tried["sync"] = occasion
        if address := occasion[0]:
            from funduscope.connect.places import Place  # most clinics never need it

            with suppress(UnreachableError):
                done = syncing.sync(self._store, Place(address))
                if faults := done.refused + done.faults:
                    raise RecordsError(faults[0])
        return False

    def _deliver(self, target: Target) -> bool:
        store, current = self._store, self.connections
        if target is Target.PACS and current.pacs:
            send = partial(dicom_out.send, store, current)
        elif target is Target.FHIR and current.fhir_server:
            send = partial(self._fhir(current).send, store)
        else:
            return False
        self._receiver.record_refusals()
        return deliver_next(store, target, current.send_unsigned, send)
