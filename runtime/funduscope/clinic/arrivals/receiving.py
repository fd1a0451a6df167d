"""What becomes of DICOM files that are sent to us: a visit, or an entry in the inbox."""

import logging
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date, datetime, timedelta

from funduscope.clinic import audit
from funduscope.clinic.arrivals import ledger
from funduscope.clinic.arrivals.arrival import Arrival, Incoming, State, Whose
from funduscope.clinic.arrivals.unattended import Study, agreed_patient, store_study
from funduscope.clinic.outbox import copies
from funduscope.clinic.patients import registry
from funduscope.clinic.visits import archive, drafts, outcomes
from funduscope.clinical import Eye
from funduscope.errors import FunduscopeError, RecordsError, StaleError, UnwritableError, one_line
from funduscope.intervals import FRESH_FOR
from funduscope.locale import _
from funduscope.photo.files.dicom_header import DicomTags
from funduscope.photo.files.identity import is_unique
from funduscope.records.identity import named_patient
from funduscope.records.patient import Patient, id_key, new_patient
from funduscope.records.visit import Visit
from funduscope.screener import Screener
from funduscope.store import Store

log = logging.getLogger("funduscope")

AT_THE_DESK = timedelta(hours=1)
"""For so long after its last change, an unsaved visit keeps its patient's files waiting for it."""


def receive(store: Store, sender: str, file: Incoming, data: bytes) -> None:
    """The file is on disk when this returns, unless it is no photograph or has come before."""
    tags = file.tags
    assert tags
    cause = None
    if tags.ungraded:
        cause = tags.ungraded.cause
    elif not id_key(tags.patient_id):
        cause = _("it names no patient")
    elif not tags.eye:
        cause = _("it does not say which eye it shows")
    with outcomes.transaction(store, sender) as db:
        if hides_nothing(tags) or copies.is_our_own(db, file.uid):
            ledger.withdraw(db, filter(None, [ledger.attempt_at(db, file.source)]))
            audit.append(db, sender, audit.Action.DISCARDED, "a file that is no fundus photograph")
        else:
            state = State.HELD if cause else State.WAITING
            ledger.enter(db, file, Whose.by_tags(tags), state, sender, cause=cause, data=data)


def hides_nothing(tags: DicomTags) -> bool:
    return bool(tags.ungraded and tags.ungraded.harmless) or not (tags.in_colour or tags.eye)


def note_refusal(
    store: Store, sender: str, file: Incoming, cause: str, owners: Sequence[Whose]
) -> None:
    """The file is lost to us, so those whose it may be are not cleared until it comes again."""

    def enter() -> None:
        with outcomes.transaction(store, sender) as db:
            first, *others = owners or [Whose()]
            if number := ledger.enter(db, file, first, State.HELD, sender, cause=cause):
                for whose in others:
                    ledger.claim(db, number, whose)

    store.even_if_full(enter)


def screen_quiet(screener: Screener, store: Store, seconds: float) -> Iterator[Visit]:
    """Store a visit for each patient of whom nothing more has come for so long."""
    by_patient = defaultdict(list)
    with store.reading() as db:
        for each in ledger.in_state(db, State.WAITING):
            by_patient[each.key].append(each)
    for key, waiting in by_patient.items():
        since = abs(datetime.now().astimezone() - max(each.received for each in waiting))
        if since.total_seconds() < seconds:
            continue
        if key in drafts.patients_at_the_desk(store, AT_THE_DESK):
            waiting = [each for each in waiting if not is_fresh(each)]
        for study in _studies(waiting):
            try:
                yield _store(screener, store, study)
            except StaleError:
                continue  # somebody else was quicker, so the next round looks again
            except UnwritableError:
                raise
            except Exception as error:  # whatever it is, it must not hold up other patients
                if not isinstance(error, FunduscopeError):
                    log.exception("A received study could not be screened")
                with outcomes.transaction(store, audit.SERVICE) as db:
                    ledger.set_state(db, study, State.HELD, one_line(error))


def is_fresh(arrival: Arrival) -> bool:
    """A PACS may also send earlier studies, which are no part of today's visit."""
    return date.today() - arrival.day <= FRESH_FOR


def assign(
    screener: Screener, store: Store, eyes: Mapping[Arrival, Eye], patient_id: str, actor: str
) -> Visit:
    """Somebody has said whose these are. The records' details count, whatever the tags say."""
    for each in eyes:
        if not each.can_be_screened:
            raise RecordsError(f"{each.name}: {each.held}")
    entered = new_patient(id=patient_id)
    with store.reading() as db:
        patient = registry.read(db, entered.id)
    claims = [named_patient(each.tags).model_copy(update={"id": entered.id}) for each in eyes]
    return _store_as(screener, store, eyes, patient or agreed_patient(store, claims), actor)


def overrules_tags(store: Store, files: Iterable[Arrival], patient_id: str) -> bool:
    try:
        agreed_patient(store, [Patient(id=patient_id), *(named_patient(f.tags) for f in files)])
    except RecordsError:
        return True
    return False


def _studies(waiting: Sequence[Arrival]) -> Iterator[list[Arrival]]:
    """One for each day, as some cameras start a study for each eye. Two whole ones stay apart."""
    days: dict[date, dict[str, list[Arrival]]] = defaultdict(lambda: defaultdict(list))
    for each in waiting:
        days[each.day][each.study_uid].append(each)
    for _day, studies in sorted(days.items()):
        whole = sum({each.eye for each in study} >= set(Eye) for study in studies.values())
        if whole > 1 or not is_unique(waiting[0].key):
            yield from studies.values()
        else:
            yield [each for study in studies.values() for each in study]


def _store(screener: Screener, store: Store, study: Sequence[Arrival]) -> Visit:
    patient = agreed_patient(store, [named_patient(each.tags) for each in study])
    with store.reading() as db:
        stored = (archive.read(db, visit) for visit in _of_studies(db, study))
        if any(id_key(visit.patient.id) != id_key(patient.id) for visit in stored):
            raise RecordsError(_("the rest of its study is stored under another patient"))
    eyes = {each: each.eye for each in study if each.eye}
    return _store_as(screener, store, eyes, patient, audit.SERVICE)


def _store_as(
    screener: Screener, store: Store, eyes: Mapping[Arrival, Eye], patient: Patient, actor: str
) -> Visit:
    with store.reading() as db:
        earlier = _earlier(db, patient, eyes)
        photos = {eye: [ledger.file_of(db, a) for a in eyes if eyes[a] is eye] for eye in Eye}
    return store_study(
        screener,
        store,
        Study(patient, photos),
        actor,
        earlier,
        lambda db, visit_id: ledger.check_unchanged(db, eyes),
    )


def _of_studies(db: sqlite3.Connection, files: Iterable[Arrival]) -> set[str]:
    return {
        v for uid in {each.study_uid for each in files} for v in ledger.visits_of_study(db, uid)
    }


def _earlier(db: sqlite3.Connection, patient: Patient, eyes: Mapping[Arrival, Eye]) -> Visit | None:
    """The visit that these photographs came late for."""
    day, of_study = min(each.day for each in eyes), _of_studies(db, eyes)
    visits = archive.of_patient(db, patient.id)[::-1]
    for visit in visits:
        if visit.id in of_study and abs(visit.photographed - day) <= FRESH_FOR:
            return visit
    for visit in visits:
        whole = all(eye.photos or eye.unphotographed for eye in visit.screening.eyes.values())
        both_whole = whole and set(eyes.values()) == set(Eye)
        if visit.photographed == day and is_unique(patient.id) and not both_whole:
            return visit
    return None
