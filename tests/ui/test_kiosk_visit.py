import io
import json
import sys
import urllib.request
import zipfile
from datetime import date

import pypdfium2
import pytest
from PIL import ImageFilter
from playwright.sync_api import expect

from funduscope import Eye, Grade
from funduscope.clinic import audit
from funduscope.clinic.settings import change_settings
from funduscope.clinic.visits import archive, history, saving
from funduscope.clinic.visits.history import Query
from funduscope.result.answer import Answer
from tests.support.pictures import dicom, retina, saved, with_spots
from tests.support.programs import answers
from tests.support.visits import HOSTILE, copied, sign

LEFT, RIGHT = saved(retina("left")), saved(retina("right"))
DISEASED = saved(with_spots(retina(), 90))
BLURRED = saved(retina().filter(ImageFilter.GaussianBlur(9)))


def stored(kiosk, patient):
    found = history.matching_ids(kiosk.store, Query(patient_id=patient))
    return list(archive.load_each(kiosk.store, found))


def test_a_visit_a_retake_a_second_patient_a_sign_off_and_a_pdf(new_tab, kiosk):
    name, file = " ".join([*HOSTILE[:4], "王小明"]), "![](x) <b>left **eye**.jpg"
    tab = new_tab()
    tab.start("../<i>1")
    tab.fill("Name", name)
    tab.page.keyboard.press("Tab")
    tab.upload("right", "right.jpg", RIGHT)
    tab.upload("left", "first try.jpg", BLURRED)
    tab.sees("Blurred or hazy", "The left eye could not be judged.")
    tab.tap("Retake", then="The left eye has no photograph.")
    tab.upload("left", file, DISEASED)
    tab.page.locator(".st-key-photographs-left").get_by_text("Remove").click()
    tab.sees("This photograph shows a reason to refer")
    tab.page.keyboard.press("Escape")
    tab.button("Screen and save").dblclick()
    tab.sees("to an ophthalmologist", name, "Grade 0: no apparent", "Not a glaucoma suspect")
    (visit,) = stored(kiosk, "../<i>1")
    assert [photo.name for photo in visit.screening.eyes[Eye.LEFT].photos] == [file]

    expect(tab.page.locator(".pane[data-picture]")).to_have_count(2)
    expect(tab.page.locator(".pane[data-eye=left] path[data-condition=dr]").first).to_be_visible()
    tab.tap("Evidence")
    expect(tab.page.locator(".pane path")).to_have_count(0)
    tab.lacks("Chance of referable disease", "Glaucoma risk")
    tab.tap("The model's numbers", then="Chance of referable disease")
    tab.sees("flagged from", "A low figure does not rule disease out")
    tab.page.keyboard.press("Escape")
    saved_as, pdf = tab.download("PDF to print")
    assert saved_as == f"funduscope-{date.today():%Y%m%d}-{visit.id[:8]}.pdf"
    assert name in pypdfium2.PdfDocument(pdf)[0].get_textpage().get_text_range()

    tab.tap("Next patient", then="New visit")
    tab.start("2")
    tab.lacks("right.jpg", "王小明")
    expect(tab.page.get_by_label("Name")).to_have_value("")
    expect(tab.button("Screen and save")).to_be_disabled()
    with urllib.request.urlopen(f"{kiosk.url}/_stcore/metrics") as metrics:
        assert b"UploadedFileManager" not in metrics.read()
    tab.upload("right", "a.jpg", LEFT)
    tab.upload("left", "b.jpg", RIGHT)
    tab.tap_away("Swap eyes", "The eyes look exchanged")
    tab.tap("Screen and save")
    tab.outcome("No referral")

    tab.tap("Review", then="Waiting for review")
    tab.page.locator(f".st-key-row-queue-{visit.id} button").click()
    tab.sees("Confirm or change")
    tab.choose("Right eye, diabetic retinopathy", "4 Proliferative")
    tab.sign(then="Add a note that says why")
    tab.fill("Note (needed", "New vessels")
    tab.tap("Sign", then="Signed ../<i>1: Refer urgently")
    signed = archive.load(kiosk.store, visit.id)
    assert (signed.answer(Eye.RIGHT).grade, signed.screening) == (
        Grade.PROLIFERATIVE,
        visit.screening,
    )

    tab.tap("History", then="Patient ID or name")
    tab.fill("Patient ID or name", "王")
    tab.page.keyboard.press("Enter")
    tab.sees("1 visit")
    assert tab.download("These visits as CSV")[1].decode().count("Dr Okafor") == 1
    tab.tap("Signed ones as a training set", then="Wrote 2 labelled")
    assert (
        len(zipfile.ZipFile(io.BytesIO(tab.download("Download the training set")[1])).namelist())
        == 3
    )
    tab.tap("View", then="Signed by Dr Okafor")
    assert json.loads(tab.download("FHIR")[1])["entry"][0]["resource"]["status"] == "final"
    tab.become("ada")
    tab.look_up(visit)
    tab.page.get_by_text("Erase the patient").click()
    tab.fill("Type the patient's ID", "../<i>1")
    tab.tap("Erase for good", then="The patient is erased")
    logged = {entry.action for entry in audit.entries(kiosk.store) if visit.id in entry.subject}
    assert logged == {"screened", "exported", "viewed", "signed", "erased"}

    tab.page.get_by_text("Trends").click()
    expect(tab.page.get_by_test_id("stVegaLiteChart").locator("svg, canvas").first).to_be_visible()
    tab.tap("Status", then="Model card: funduscope-edge")


def test_a_second_tap_does_not_overtake_the_first(new_tab, kiosk):
    tab = new_tab()
    tab.start("hurried")
    tab.upload("right", "a.jpg", LEFT)
    tab.upload("left", "b.jpg", RIGHT)
    save = "document.querySelector('.st-key-save button')?.click()"
    tab.button("Swap eyes").evaluate(f"swap => {{ swap.click(); setTimeout(() => {save}) }}")
    expect(tab.button("Swap eyes")).to_have_count(0)
    tab.page.evaluate(save)  # two that arrive together do the swap alone
    tab.outcome("No referral")
    (visit,) = stored(kiosk, "hurried")
    assert [photo.name for photo in visit.screening.eyes[Eye.RIGHT].photos] == ["b.jpg"]


def test_four_tabs_at_once_each_get_their_own_patient(new_tab, kiosk):
    tabs = [new_tab() for _ in range(4)]
    for number, tab in enumerate(tabs):
        tab.start(f"tab {number}")
        tab.upload("left", f"{number}.jpg", LEFT if number % 2 else DISEASED)
        tab.tap("Absent (prosthesis)", then="The outcome will rest on the other eye")
    for tab in tabs:
        tab.button("Screen and save").dispatch_event("click")
    for number, tab in enumerate(tabs):
        tab.sees("Screen again in" if number % 2 else "to an ophthalmologist", f"tab {number}")
        (visit,) = stored(kiosk, f"tab {number}")
        assert [photo.name for photo in visit.screening.eyes[Eye.LEFT].photos] == [f"{number}.jpg"]


def test_dicom_a_refresh_and_a_returning_patient(new_tab):
    file = dicom(retina(), PatientID="D7", PatientName="Quill^Ana", ImageLaterality="L")
    tab = new_tab()
    tab.upload("dicom", "one.dcm", file, unique=False)
    expect(tab.page.get_by_label("Name")).to_have_value("Ana Quill")
    tab.tap("Screen and save")
    tab.outcome("Inconclusive")
    tab.tap("Retake", then="Returning patient")
    tab.upload("right", "two.jpg", RIGHT)
    tab.tap("Screen and save")
    tab.outcome("No referral")
    expect(tab.page.locator(".earlier")).to_contain_text("Inconclusive")

    tab.page.reload()
    tab.log_in("okafor")
    tab.start("D8")
    tab.lacks("Quill", "one.dcm")
    tab.upload("left", "one.dcm", file, then="a patient with a different ID", unique=False)
    tab.upload("left", "broken.jpg", b"not a picture", then="export it from the camera again")
    expect(tab.button("Screen and save")).to_be_disabled()


def test_the_cameras_folder(new_tab, kiosk, tmp_path):
    (tmp_path / "earlier.jpg").write_bytes(RIGHT)
    tab = new_tab("ada")
    tab.tap("Settings", then="Clinic name")
    tab.fill("export folder", str(tmp_path))
    tab.tap("Save", then="Saved.")
    tab.tap("Visit", then="New visit")
    tab.start("camera")
    (tmp_path / "new.jpg").write_bytes(LEFT)
    tab.sees("new.jpg, saved at", "The left eye has no photograph.")
    tab.upload("right", "right.jpg", RIGHT)
    tab.tap("Screen and save", then="add or ignore new.jpg from the camera first")
    tab.tap("Add as left eye")
    expect(tab.page.locator(".thumbnail")).to_have_count(2)
    tab.lacks("From the camera.", "earlier.jpg")
    tab.page.locator(".st-key-photographs-left").get_by_text("Remove").click()
    tab.sees("new.jpg, saved at")
    tab.tap("Ignore", then="Show the ones set aside")
    change_settings(kiosk.store, "test", camera_folder=None)


def test_a_miss_that_review_finds_stays_listed_until_the_patient_is_told(new_tab, kiosk, screened):
    visit = saving.save(kiosk.store, *copied(screened, "missed"), "test")
    sign(kiosk.store, visit, "Haemorrhages", left=Answer(Grade.SEVERE, False))
    tab = new_tab()
    tab.sees("To be told: 1")
    tab.tap("Work list")
    row = tab.page.locator(f".st-key-row-work-{visit.id}")
    expect(row).to_contain_text("To be told")
    row.locator("button").click()
    tab.tap_away("The patient has been told", "has not heard this outcome")
    assert not history.must_be_told(kiosk.store, visit.id)


def test_the_sample_is_not_stored(new_tab, kiosk):
    tab = new_tab()
    tab.tap("Try the sample")
    tab.outcome("No referral")
    assert stored(kiosk, "Sample") == []


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's wider loopback range")
def test_it_listens_on_one_address_only(kiosk):
    assert not answers("127.0.0.2", kiosk.port)


def test_a_busy_port_is_one_line(kiosk, command, tmp_path):
    done = command("funduscope", "kiosk", "--port", kiosk.port, "--data-dir", tmp_path)
    assert done.status == 1
    assert done.err.strip().endswith("choose another --port")
