"""Against DCMTK and Orthanc."""

import subprocess
from contextlib import contextmanager
from functools import partial

import numpy as np
import pytest
from pydicom import uid

from funduscope import Clinic, Eye, FunduscopeError, Patient, PhotoFile
from funduscope.clinic.outbox.queue import Target
from funduscope.clinic.settings.connections import Connections
from funduscope.connect import dicom_in, dicom_out
from funduscope.connect.delivery import deliver_next
from funduscope.connect.receiver import Receiver
from funduscope.connect.trials import try_connection
from funduscope.connect.worklist import todays_appointments
from tests.support.forms import FORMS
from tests.support.hospital import Orthanc, faults_in, photograph, screened, storescu, unsettled
from tests.support.pictures import retina, saved
from tests.support.programs import certificate, free_port, program
from tests.support.visits import sign


@contextmanager
def receiver(store, **settings):
    connections = Connections().changed(dicom_port=free_port(), **settings)
    with dicom_in.listening(Receiver(store), connections):
        yield connections.dicom_port


def deliver(clinic, store):
    connections = clinic.connections()
    while deliver_next(store, Target.PACS, True, partial(dicom_out.send, store, connections)):
        pass
    return clinic.outbox.state()


@pytest.fixture
def clinic(store, screener, pacs):
    opened = Clinic(store, screener)
    opened.change_connections(pacs=pacs.address, worklist=pacs.address)
    return opened


def test_it_answers_and_keeps_what_dcmtk_sends(store, screener, tmp_path):
    scan = photograph("left", SOPClassUID=uid.OphthalmicTomographyImageStorage)
    with receiver(store) as port:
        subprocess.run([program("echoscu"), "127.0.0.1", str(port)], check=True)
        assert storescu(tmp_path, port, [photograph("left"), scan], "-xi").returncode == 0
        compressed = photograph("right", syntax=uid.JPEGBaseline8Bit)
        assert storescu(tmp_path, port, [compressed], "-xy").returncode == 0
    assert [each.sender for each in unsettled(store)] == ["dicom:STORESCU@127.0.0.1"] * 2
    assert [visit.standing.outcome for visit in screened(screener, store)] == ["no_referral"]


def test_only_listed_senders_get_in(store, tmp_path):
    with receiver(store, senders=["CAMERA@127.0.0.1", "FAR@127.0.0.2"]) as port:
        for title, admitted in (("OTHER", False), ("FAR", False), ("CAMERA", True)):
            sent = storescu(tmp_path, port, [photograph("left")], "-aet", title)
            assert (sent.returncode == 0, len(unsettled(store))) == (admitted, admitted)


def test_tls_in_both_directions(store, tmp_path):
    cert, key = certificate(tmp_path)
    tls = {"tls_cert": cert, "tls_key": key, "tls_ca": cert}
    with receiver(store, dicom_tls=True, **tls) as port:
        for options in ((), ("+tla", "+cf", cert)):  # in the clear, and with no certificate
            assert storescu(tmp_path, port, [photograph("left")], *options).returncode
        sent = storescu(tmp_path, port, [photograph("left")], "+tls", key, cert, "+cf", cert)
        assert sent.returncode == 0, sent.stderr
        ours = Connections(pacs=f"FUNDUSCOPE@127.0.0.1:{port}", peer_tls=True, **tls)
        assert "answers" in try_connection("pacs", ours)
        with pytest.raises(FunduscopeError, match=r"certificate is not trusted: self.signed"):
            try_connection("pacs", ours.changed(tls_ca=None))
    assert len(unsettled(store)) == 1


def test_the_report_joins_the_photographs_study_and_goes_again_when_signed(
    clinic, store, screener, pacs, tmp_path
):
    (visit,) = screened(screener, store, *(photograph(eye, "11") for eye in Eye))
    assert deliver(clinic, store).unsent == []
    dicom_out.send(store, clinic.connections(), visit)  # as after a lost answer
    sign(store, visit)
    deliver(clinic, store)
    first, second = pacs.instances("11")
    assert (first.VerificationFlag, second.VerificationFlag) == ("UNVERIFIED", "VERIFIED")
    for each in (first, second):
        assert (each.StudyInstanceUID, each.AccessionNumber) == (visit.order.study_uid, "A11")
        assert each.PatientName == "de la Cruz^Ana^Maria"
        assert each.EncapsulatedDocument.startswith(b"%PDF")
    assert [faults_in(tmp_path, data) for data in pacs.files("11")] == [[], []]


def test_other_formats_go_as_ophthalmic_photography(clinic, store, screener, pacs, tmp_path):
    forms = ("jpeg progressive", "jpeg exif 6", "png")
    photos = {
        Eye.LEFT: [PhotoFile(form, FORMS[form](retina(size=701))) for form in forms],
        Eye.RIGHT: [PhotoFile("plain", saved(retina("right", 701)))],
    }
    clinic.store_visit(Patient(id="12", name="Søren \\ Ødegård"), photos)
    assert deliver(clinic, store).unsent == []
    report, *pictures = pacs.instances("12")
    assert report.PatientName == "Ødegård^Søren /"
    assert {each.StudyInstanceUID for each in pictures} == {report.StudyInstanceUID}
    assert [each.ImageLaterality for each in pictures] == list("RLLL")
    assert [each.PhotometricInterpretation for each in pictures] == ["YBR_FULL_422", *["RGB"] * 3]
    for each in pictures:
        wanted = np.asarray(retina({"L": "left", "R": "right"}[each.ImageLaterality], 701), float)
        assert np.abs(each.pixel_array - wanted).mean() < 2
    assert [faults_in(tmp_path, data) for data in pacs.files("12")] == [[]] * 5
    assert screened(screener, store, *_images(pacs, "12")) == []


def _images(pacs, patient):
    """As a PACS that routes all photographs to us would send them back."""
    return [data for data in pacs.files(patient) if b"%PDF" not in data]


def test_a_pacs_without_jpeg_gets_plain_pixels_and_a_refusal_stays(store, screener, tmp_path):
    clinic, photos = Clinic(store, screener), {Eye.LEFT: [PhotoFile("a", saved(retina()))]}
    with Orthanc(tmp_path / "pacs").running(JpegTransferSyntaxAccepted=False) as strict:
        clinic.change_connections(pacs=strict.address.replace("ORTHANC", "MISTYPED"))
        clinic.store_visit(Patient(id="1"), photos)
        (unsent,) = deliver(clinic, store).unsent
        assert (unsent.refused, clinic.outbox.count_problems()) == (True, 1)
        assert "Called AE title not recognised" in unsent.cause
        clinic.change_connections(pacs=strict.address)
        assert deliver(clinic, store).unsent == []
        assert strict.instances("1")[1].PhotometricInterpretation == "RGB"


def test_a_moved_visit_is_sent_afresh_and_its_old_copy_is_flagged(clinic, store, screener, pacs):
    (visit,) = screened(screener, store, *(photograph(eye, "13") for eye in Eye))
    deliver(clinic, store)
    clinic.move_visit(clinic.plan_move(visit.id, "14"))
    (stray,) = deliver(clinic, store).misfiled
    (report,) = pacs.instances("14")
    assert (report.AccessionNumber, stray.filed_under) == ("", "13")
    assert report.StudyInstanceUID != visit.order.study_uid
    clinic.outbox.mark_refiled(stray)
    assert clinic.outbox.count_problems() == 0


def test_the_worklist_starts_a_visit_with_its_accession_number(clinic, store, pacs):
    entry = pacs.book("21", time="1400")
    pacs.book("22", modality="XC")
    pacs.book("23", day="20200101")
    pacs.book("24", modality="CT")
    booked = todays_appointments(clinic.connections())
    assert [(each.patient.id, each.time) for each in booked] == [("22", "09:30"), ("21", "14:00")]
    draft = clinic.resume_visit(clinic.start_appointment(booked[1]).id)
    draft.add(Eye.LEFT, PhotoFile("a", saved(retina())))
    assert draft.save().patient.details == "Jörg Müller, born 1950-01-02, male"
    deliver(clinic, store)
    sent = {(each.StudyInstanceUID, each.AccessionNumber) for each in pacs.instances("21")}
    assert sent == {(entry.StudyInstanceUID, "W21")}
    assert clinic.still_to_see(booked) == booked[:1]
    other = booked[1].patient.model_copy(update={"birth_date": draft.save().time.date()})
    with pytest.raises(FunduscopeError, match="another birth date"):
        clinic.start_appointment(booked[1].model_copy(update={"patient": other}))
