"""What becomes of DICOM files that are sent to us: a visit, or an entry in the inbox."""

import io
import logging
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta

from funduscope.clinic.identity import difference, named_patient
from funduscope.clinic.unattended import Study, agreed_patient, left_out_of, store_study
from funduscope.clinical import Eye
from funduscope.errors import FunduscopeError, RecordsError, StaleError, UnwritableError, one_line
from funduscope.intervals import FRESH_FOR
from funduscope.locale import _
from funduscope.photo.dicom_header import DicomTags, read_dicom, tags_of
from funduscope.photo.identity import is_unique
from funduscope.photo.source import PhotoFile
from funduscope.records import archive, arrivals, audit, drafts, history, registry
from funduscope.records.arrivals import Arrival
from funduscope.records.patient import Patient, id_key, new_patient
from funduscope.records.store import Store
from funduscope.records.visit import Visit
from funduscope.screener import Screener
from funduscope.system.storage import sha256

log = logging.getLogger("funduscope")

AT_THE_DESK = timedelta(hours=1)
"""For so long after its last change, an unsaved visit keeps its patient's files waiting for it."""


def receive(
    store: Store, sender: str, tags: DicomTags, instance_uid: str, pixels: bytes, data: bytes
) -> None:
    """The file is on disk when this returns, unless it is no photograph or has come before."""
    if (tags.ungraded and tags.ungraded.harmless) or not (tags.in_colour or tags.eye):
        audit.note(store, sender, audit.Action.DISCARDED, "a file that is no fundus photograph")
        return
    held = None
    if tags.ungraded:
        held = tags.ungraded.cause
    elif not id_key(tags.patient_id):
        held = _("it names no patient")
    elif not tags.eye:
        held = _("it does not say which eye it shows")
    fingerprint = _fingerprint(instance_uid, tags, pixels)
    arrivals.add(store, fingerprint, instance_uid, sender, tags, data, held)


def _fingerprint(instance_uid: str, tags: DicomTags, pixels: bytes) -> str:
    """A PACS may add tags on the way, and a faulty camera may give two pictures one UID."""
    identity = (instance_uid, id_key(tags.patient_id), str(tags.eye), sha256(pixels))
    return sha256("\n".join(identity).encode())


def received_into(store: Store, file: PhotoFile) -> str | None:
    """The visit that has this DICOM file as it was sent to us, which changed its bytes."""
    if tags := tags_of(file):
        try:
            data = read_dicom(io.BytesIO(file.data), stop_before_pixels=False)
            fingerprint = _fingerprint(data.SOPInstanceUID, tags, data.PixelData)
        except Exception:  # screening the file reports its damage
            return None
        return arrivals.visit_of(store, fingerprint)
    return None


def screen_quiet(screener: Screener, store: Store, seconds: float) -> Iterator[Visit]:
    """Store a visit for each patient of whom nothing more has come for so long."""
    by_patient = defaultdict(list)
    for each in arrivals.unsettled(store):
        by_patient[each.key].append(each)
    for key, own in by_patient.items():
        waiting = [each for each in own if not each.held]
        since = abs(datetime.now().astimezone() - max(each.received for each in own))
        if not waiting or since.total_seconds() < seconds:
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
                arrivals.hold(store, study, one_line(error))


def is_fresh(arrival: Arrival) -> bool:
    """A PACS may also send earlier studies, which are no part of today's visit."""
    return date.today() - _day([arrival]) <= FRESH_FOR


def doubtful(store: Store, patient: Patient, day: date, studies: Iterable[str]) -> list[Arrival]:
    """What lies in the inbox and may be this patient's, so that they cannot be cleared."""
    known = set(filter(None, studies))

    def may_be_theirs(each: Arrival) -> bool:
        if not each.key:
            return not id_key(each.tags.patient_id) and each.tags.study_uid in known
        own = each.key == id_key(patient.id) and not difference(named_patient(each.tags), patient)
        return own and _near(each, day)

    return [each for each in arrivals.unsettled(store) if each.held and may_be_theirs(each)]


def assign(
    screener: Screener, store: Store, eyes: Mapping[Arrival, Eye], patient_id: str, actor: str
) -> Visit:
    """Somebody has said whose these are. The records' details count, whatever the tags say."""
    for each in eyes:
        if each.tags.ungraded:
            raise RecordsError(f"{each.name}: {each.tags.ungraded.cause}")
    entered = new_patient(id=patient_id)
    with store.reading() as db:
        patient = registry.read(db, entered.id)
    claims = [named_patient(each.tags).model_copy(update={"id": entered.id}) for each in eyes]
    patient = patient or agreed_patient(store, claims)
    visit = _store_as(screener, store, eyes, patient, actor)
    release(screener, store, list(eyes), actor)
    return archive.load(store, visit.id)


def overrules_tags(store: Store, files: Iterable[Arrival], patient_id: str) -> bool:
    try:
        agreed_patient(store, [Patient(id=patient_id), *(named_patient(f.tags) for f in files)])
    except RecordsError:
        return True
    return False


def release(screener: Screener, store: Store, gone: Sequence[Arrival], actor: str) -> None:
    """Conclude again the unsigned visits that these files kept from being cleared."""
    names = {each.name for each in gone}
    for visit in _visits_near(store, gone):
        if not visit.reviews and names & {*left_out_of(visit)}:
            rest = [name for name in left_out_of(visit) if name not in names]
            store_study(screener, store, Study(visit.patient, {}, rest), actor, visit)


def _visits_near(store: Store, files: Sequence[Arrival]) -> Iterator[Visit]:
    """Those of the files' studies, and of their patients."""
    found = {v for each in files for v in arrivals.visits_of_study(store, each.tags.study_uid)}
    for key in {each.key for each in files if each.key}:
        found.update(history.matching_ids(store, history.Query(patient_id=key)))
    return archive.load_each(store, sorted(found))


def _studies(waiting: Sequence[Arrival]) -> Iterator[list[Arrival]]:
    """One for each day, as some cameras start a study for each eye. Two whole ones stay apart."""
    days: dict[date, dict[str, list[Arrival]]] = defaultdict(lambda: defaultdict(list))
    for each in waiting:
        days[_day([each])][each.tags.study_uid].append(each)
    for _day_taken, studies in sorted(days.items()):
        whole = sum({each.tags.eye for each in study} >= set(Eye) for study in studies.values())
        if whole > 1 or not is_unique(waiting[0].key):
            yield from studies.values()
        else:
            yield [each for study in studies.values() for each in study]


def _day(files: Iterable[Arrival]) -> date:
    return min(each.tags.taken or each.received.date() for each in files)


def _near(arrival: Arrival, day: date) -> bool:
    return abs(_day([arrival]) - day) <= FRESH_FOR


def _store(screener: Screener, store: Store, study: Sequence[Arrival]) -> Visit:
    patient = agreed_patient(store, [named_patient(each.tags) for each in study])
    for uid in {each.tags.study_uid for each in study}:
        stored = archive.load_each(store, arrivals.visits_of_study(store, uid))
        if any(id_key(visit.patient.id) != id_key(patient.id) for visit in stored):
            raise RecordsError(_("the rest of its study is stored under another patient"))
    eyes = {each: each.tags.eye for each in study if each.tags.eye}
    return _store_as(screener, store, eyes, patient, audit.SERVICE)


def _store_as(
    screener: Screener, store: Store, eyes: Mapping[Arrival, Eye], patient: Patient, actor: str
) -> Visit:
    earlier, uids = _earlier(store, patient, eyes), [each.tags.study_uid for each in eyes]
    unjudged = doubtful(store, patient, _day(eyes), uids)
    unjudged += (each for each in arrivals.in_drafts(store, patient.id) if _near(each, _day(eyes)))
    doubts = [each.name for each in unjudged]
    doubts += left_out_of(earlier) if earlier else []
    left_out = sorted(set(doubts) - {each.name for each in eyes})
    photos = {eye: [arrivals.file_of(store, a) for a in eyes if eyes[a] is eye] for eye in Eye}

    def settle(db: sqlite3.Connection, visit_id: str) -> None:
        arrivals.check_unchanged(db, list(eyes))
        arrivals.settle(db, visit_id, (each.number for each in eyes))

    return store_study(screener, store, Study(patient, photos, left_out), actor, earlier, settle)


def _earlier(store: Store, patient: Patient, eyes: Mapping[Arrival, Eye]) -> Visit | None:
    """The visit that these photographs came late for."""
    uids, day = {each.tags.study_uid for each in eyes} - {""}, _day(eyes)
    own = history.matching_ids(store, history.Query(patient_id=patient.id))
    of_study = {visit for uid in uids for visit in arrivals.visits_of_study(store, uid)}
    visits = list(archive.load_each(store, own[::-1]))
    for visit in visits:
        same_study = visit.id in of_study or (visit.order and visit.order.study_uid in uids)
        if same_study and abs(visit.photographed - day) <= FRESH_FOR:
            return visit
    for visit in visits:
        whole = all(eye.photos or eye.unphotographed for eye in visit.screening.eyes.values())
        both_whole = whole and set(eyes.values()) == set(Eye)
        if visit.photographed == day and is_unique(patient.id) and not both_whole:
            return visit
    return None


def note_late_doubts(screener: Screener, store: Store) -> None:
    """A file that reaches the inbox after its study was screened takes back "no referral"."""
    for each in (each for each in arrivals.unsettled(store) if each.held):
        of_study = arrivals.visits_of_study(store, each.tags.study_uid)
        for visit in _visits_near(store, [each]):
            named = left_out_of(visit)
            related = visit.id in of_study or visit.photographed == _day([each])
            if visit.reviews or each.name in named or not related:
                continue
            if each in doubtful(store, visit.patient, visit.photographed, [each.tags.study_uid]):
                study = Study(visit.patient, {}, [*named, each.name])
                with suppress(StaleError):
                    store_study(screener, store, study, audit.SERVICE, visit)
