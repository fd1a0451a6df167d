"""Slow uploads, lost links, stale tabs and scrolling, in a real browser."""

import pytest
from playwright.sync_api import expect

from funduscope import Answer, Clinic, Eye, Grade, Patient, Query
from funduscope.clinic.visits import saving
from funduscope.intervals import Interval
from tests.support.browser import Tab, running_kiosk
from tests.support.pictures import retina, saved, with_spots
from tests.support.visits import copied, sign

LEFT, RIGHT = saved(retina("left")), saved(retina("right"))
DISEASED = saved(with_spots(retina(), 90))


@pytest.fixture
def add(kiosk, screened):
    return lambda *args, **more: saving.save(kiosk.store, *copied(screened, *args, **more), "test")


def test_the_save_waits_for_an_upload(new_tab, kiosk):
    tab, held = new_tab(), []
    tab.start("slow")
    tab.upload("left", "left.jpg", LEFT)
    tab.upload("right", "right.jpg", RIGHT)
    expect(tab.page.locator(".st-key-eye-left").get_by_label("Add files")).to_be_visible()
    tab.page.route("**/upload_file/**", lambda route: held.append(route))
    for name, data in (("broken.jpg", b"no picture"), ("large.jpg", DISEASED)):
        tab.choose_file("left", name, data)
        tab.sees(f"Waiting for {name}")
        tab.tap("Screen and save", then=f"will be saved once {name}")
        tab.page.wait_for_timeout(1000)
        assert Clinic.as_owner(kiosk.store).search(Query("slow")).total == 0
        held.pop().continue_()
        tab.sees("to an ophthalmologist" if data is DISEASED else "export it from the camera again")
        if data is not DISEASED:
            tab.tap_away("Go on without it", "may be this patient's: broken.jpg")
    (visit,) = Clinic.as_owner(kiosk.store).visits(Query("slow"))
    assert [photo.name for photo in visit.screening.eyes[Eye.LEFT].photos] == [
        "left.jpg",
        "large.jpg",
    ]


def test_a_lost_link_hides_the_patient_and_a_restart_loses_nothing(chromium, tmp_path):
    tab = Tab(chromium.new_page())
    with running_kiosk(tmp_path / "records") as first:
        tab.page.goto(first.url)
        tab.log_in("okafor")
        tab.start("Cut-77")
        tab.fill("Name", "Ana Quill")
        # Typing is sent after a pause. Once the kiosk has it, cancelling would ask first.
        expect(tab.page.get_by_test_id("stPopover").get_by_text("Cancel visit")).to_be_visible()
        tab.upload("left", "left.jpg", DISEASED)
    expect(tab.page.locator("#cover")).to_contain_text("The link to the kiosk is lost")
    expect(tab.page.get_by_text("Cut-77")).to_be_hidden()
    with running_kiosk(tmp_path / "records", port=first.port):
        expect(tab.page.get_by_text("internet")).to_be_hidden()
        tab.log_in("okafor")
        tab.sees("Visits that are not saved yet", "1 photograph.")
        expect(tab.page.locator("#cover")).to_be_hidden()
        tab.tap("Continue", then="left.jpg")
        expect(tab.page.get_by_label("Name")).to_have_value("Ana Quill")
        tab.page.get_by_text("Cancel visit").first.click()
        tab.sees("will be lost")
        tab.tap("Discard the visit", then="New visit")
        tab.lacks("Cut-77")
    tab.page.close()


def test_a_move_asks_first_and_the_form_follows_it(new_tab, kiosk, add):
    visit, clinic, tab = add(Patient(id="A", name="Ana")), Clinic.as_owner(kiosk.store), new_tab()
    bob = add(Patient(id="B", name="Bob")).patient
    tab.look_up(visit)
    for heading in ("Correct the patient's details", "This visit is another patient's"):
        tab.page.get_by_text(heading).click()
    tab.fill("The right patient's ID", "typo")
    tab.tap("Move the visit", then="No patient has the ID typo")
    tab.fill("The right patient's ID", "B")
    tab.tap("Move the visit", then="It will go to B: Bob.")
    assert clinic.visit(visit.id).patient.id == "A"
    tab.tap("Yes, move it", then="The visit is moved.")
    expect(tab.page.get_by_label("Name (optional)")).to_have_value("Bob")

    clinic.correct_patient(bob, robert := Patient(id="B", name="Robert"))
    tab.sees("Someone else has just changed this visit", "Robert")
    clinic.erase_patient(robert)
    tab.sees("has just been erased")
    tab.lacks("Robert")


def test_settings_from_an_older_tab_are_refused(new_tab, kiosk):
    clinic, tab = Clinic.as_owner(kiosk.store), new_tab("ada")
    tab.tap("Settings", then="Clinic name")
    tab.fill("Clinic name", "Mine")
    clinic.change_settings(clinic_name="Theirs")
    expect(tab.page.locator(".brand")).to_contain_text("Theirs")
    tab.tap("Save", then="yours were not saved")
    expect(tab.page.get_by_label("Clinic name")).to_have_value("Theirs")
    tab.choose("View", "Intervals")
    tab.fill("Moderate non-proliferative, to", "1.5")
    tab.tap("Save", then="Moderate non-proliferative: give whole months")
    tab.fill("Moderate non-proliferative, to", "2")
    tab.tap("Save", then="In use: Your own")
    assert clinic.settings().intervals.moderate == Interval(latest=2)


def test_the_csv_follows_what_was_just_typed(new_tab, add):
    add("csv-one"), add("csv-two")
    tab = new_tab()
    tab.tap("History", then="These visits as CSV")
    for patient in ("csv-one", "csv-two"):
        tab.fill("Patient ID or name", patient)
        (row,) = tab.download("These visits as CSV")[1].decode().splitlines()[1:]
        assert patient in row


def test_each_screen_opens_at_its_top_and_lists_on_their_first_page(new_tab, kiosk, add):
    visits = [add(f"queue-{n}", visit_id=f"{n:024x}{0:08}") for n in range(1, 23)]
    tab = new_tab()
    tab.page.set_viewport_size({"width": 1366, "height": 400})  # too small to show a whole review
    tab.tap("Review", then="Waiting for review")
    tab.tap("Next page", then="page 2 of 2")
    tab.tap("Status", then="Model card")
    tab.tap("Review", then="page 1 of 2")
    tab.page.locator("[class*=st-key-row-queue] button").last.click()
    tab.sees("Confirm or change")
    expect(tab.page.locator(".patient")).to_be_in_viewport()
    expect(tab.button("Sign")).not_to_be_in_viewport()

    tab.choose("Right eye, diabetic retinopathy", "4 Proliferative")
    tab.sign(then="Add a note that says why")
    expect(tab.page.locator(".notice.problem")).to_be_in_viewport()
    (shown,) = (v for v in visits if tab.page.locator(".patient b").inner_text() == v.patient.id)
    sign(kiosk.store, shown, "Blots", left=Answer(Grade.SEVERE, False))
    tab.outcome("Refer urgently")
    expect(tab.page.locator(".outcome")).to_be_in_viewport()


def test_a_page_recovers_when_the_records_come_back(new_tab, kiosk):
    tab, folder = new_tab(), kiosk.store.folder
    tab.sees("New visit")
    away = folder.rename(folder.with_name("away"))
    try:
        tab.sees("no such file")
    finally:
        away.rename(folder)
    tab.sees("New visit")
