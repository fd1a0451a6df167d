"""Several patients at once, over every way in, with refusals, parking, cancels and restarts."""

import itertools
import tempfile
from collections import Counter
from contextlib import suppress
from datetime import date
from pathlib import Path

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from funduscope import Clinic, Query
from funduscope.clinic.arrivals import camera_folder, ledger, receiving
from funduscope.clinic.arrivals.arrival import Incoming, State, Way, Whose
from funduscope.clinic.visits.draft import TooManyError
from funduscope.clinical import Eye
from funduscope.errors import RecordsError, UnreadablePhotoError
from funduscope.photo.files.source import PhotoFile
from funduscope.records.patient import Patient
from funduscope.store import Store
from tests.support.hospital import arrive
from tests.support.pictures import dicom, retina, saved
from tests.support.scripted import mark, scripted

SMALL = retina(size=240)
JPEG = saved(SMALL)
patients, eyes = st.sampled_from(["P1", "P2"]), st.sampled_from(Eye)


class Day(RuleBasedStateMachine):
    """`owed` has each patient's files that came and that nobody has waved away, by their marks."""

    def __init__(self, screener, parent):
        super().__init__()
        self.folder, self.screener, self.serials = (
            Path(tempfile.mkdtemp(dir=parent)),
            screener,
            itertools.count(),
        )
        (self.folder / "camera").mkdir()
        self.restart()
        self.clinic.change_settings(camera_folder=self.folder / "camera")
        self.owed, self.names, self.at_the_camera = {"P1": set(), "P2": set()}, {}, None
        self.before, self.automatic = {}, set()

    def new(self, patient, eye, ill=False):
        own = mark(eye, ill, next(self.serials))
        self.owed[patient].add(own)
        name = f"{patient}_{eye}_{len(self.names) + 1}.jpg"
        self.names[name] = own
        return own, name

    def sent(self, patient, eye, says_eye=True):
        own, _name = self.new(patient, eye)
        tags = {"ImageLaterality": eye[0].upper() * says_eye, "StudyDate": f"{date.today():%Y%m%d}"}
        tags |= {
            "SOPInstanceUID": f"1.2.{len(self.names)}",
            "StudyInstanceUID": f"1.3.{patient[1]}",
        }
        return own, dicom(SMALL, PatientID=patient, ImageComments=own.decode(), **tags)

    @rule()
    def restart(self):
        self.store = Store(self.folder / "records")
        self.clinic, self.draft = Clinic(self.store, self.screener), None

    # DICOM

    @rule(patient=patients, which=st.sets(eyes, min_size=1), says_eye=st.booleans())
    def c_store(self, patient, which, says_eye):
        for eye in sorted(which):
            own, data = self.sent(patient, eye, says_eye)
            arrive(self.store, data)
            self.automatic |= {own} if says_eye else set()

    @rule(patient=patients)
    def c_store_is_refused(self, patient):
        file = Incoming.of(Way.DICOM, PhotoFile("", self.sent(patient, Eye.LEFT)[1]))
        receiving.note_refusal(self.store, "dicom", file, "no room", [Whose.by_tags(file.tags)])

    @rule()
    def quiet(self):
        list(receiving.screen_quiet(self.screener, self.store, 0))

    # HTTP and import

    def pair(self, patient):
        made = {eye: self.new(patient, eye) for eye in Eye}
        return {eye: [PhotoFile(name, JPEG + own)] for eye, (own, name) in made.items()}

    @rule(patient=patients, cut_short=st.booleans())
    def post(self, patient, cut_short):
        photos = self.pair(patient)
        if cut_short:
            photos[Eye.LEFT].append(
                PhotoFile(self.new(patient, Eye.LEFT)[1], JPEG[: 900 + len(self.names)])
            )
        for _twice in range(2):
            with suppress(UnreadablePhotoError):
                self.clinic.store_visit(Patient(id=patient), photos)

    @rule(patient=patients, stray=st.booleans())
    def import_folder(self, patient, stray):
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        for eye, (file,) in self.pair(patient).items():
            (folder / f"{patient}_{eye}.jpg").write_bytes(file.data)
        if stray:
            (folder / f"{patient}.jpg").write_bytes(JPEG + self.new(patient, Eye.LEFT)[0])
        for _twice in range(2):
            list(self.clinic.backlog(folder))

    # The desk

    @rule(turns=st.lists(st.tuples(patients, st.booleans(), st.booleans()), min_size=1, max_size=4))
    def start_or_continue(self, turns):
        """Each patient who is not saved is parked."""
        for patient, photographed, saved_now in turns:
            self.draft, self.at_the_camera = self.clinic.start_visit(patient), patient
            if photographed:
                self.photograph()
            if saved_now:
                self.save()

    @precondition(lambda self: self.draft)
    @rule(arrives=st.booleans())
    def upload(self, arrives):
        for eye, (file,) in self.pair(self.draft.patient.id).items():
            self.draft.announce(eye, file.name)
            if arrives:
                with suppress(TooManyError):
                    self.draft.add(eye, file)

    @precondition(lambda self: self.at_the_camera)
    @rule()
    def photograph(self):
        for (file,) in self.pair(self.at_the_camera).values():
            (self.folder / "camera" / file.name).write_bytes(file.data)
        camera_folder.CameraFolder(self.store, "test").look_if_possible()

    @precondition(lambda self: self.draft)
    @rule()
    def save(self):
        """The nurse adds all that she is offered."""
        draft = self.draft
        draft.look(), draft.look(), draft.collect()
        with suppress(RecordsError):
            for offer in draft.offers():
                draft.add_arrival(Eye.LEFT if "left" in offer.name else Eye.RIGHT, offer)
            draft.save()
            self.draft = self.at_the_camera = None

    @precondition(lambda self: self.draft)
    @rule()
    def cancel(self):
        with self.store.reading() as db:
            uploads = [a.name for a in ledger.in_draft(db, self.draft.id) if a.way is Way.UPLOAD]
        self.owed[self.draft.patient.id] -= {self.names[name] for name in uploads}
        self.draft.discard()
        self.draft = self.at_the_camera = None

    @invariant()
    def holds(self):
        stored, visits = Counter(), list(self.clinic.visits(Query()))
        for visit in visits:
            files, patient = self.clinic.files(visit.id), visit.patient.id
            for photo in (p for eye in visit.screening.eyes.values() for p in eye.photos):
                (own,) = (each for each in self.names.values() if each in files[photo.original])
                assert own in self.owed[patient], "it is another patient's"
                stored[own] += 1
        assert max(stored.values(), default=1) == 1, "it is stored twice"
        with self.store.reading() as db:
            busy = {
                a.key.upper() for a in ledger.in_state(db, State.ADDED, State.OFFERED, State.COMING)
            }
        for visit in visits:
            patient = visit.patient.id
            known = self.before.setdefault(visit.id, set(self.owed[patient]))
            # A later file is not its own if a visit under way has it, or it needs no help.
            later = set() if patient in busy else self.owed[patient] - self.automatic
            unjudged = (known | later) & self.owed[patient] - set(stored)
            assert visit.standing.outcome != "no_referral" or not unjudged, "cleared too soon"


def test_nobody_is_cleared_past_a_file_and_no_file_counts_twice(screener, tmp_path, monkeypatch):
    monkeypatch.setattr(camera_folder, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(camera_folder, "_SLOW_LOOK", 1000)
    quick = scripted(screener)
    chosen = settings(
        derandomize=True,
        max_examples=40,
        stateful_step_count=12,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: Day(quick, tmp_path), settings=chosen)
