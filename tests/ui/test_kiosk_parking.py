"""Leaving a visit and coming back to it, and the desk's other interruptions, in a real browser."""

import pytest
from playwright.sync_api import expect

from funduscope import Clinic, Query
from funduscope.clinic.visits import saving
from tests.support.pictures import retina, saved, with_spots
from tests.support.visits import copied

LEFT, RIGHT = saved(retina("left")), saved(retina("right"))
DISEASED = saved(with_spots(retina(), 90))


def go_on_with(tab, patient):
    tab.page.locator("[class*=st-key-row-unsaved]", has_text=patient).locator("button").click()
    tab.sees("Cancel visit")


@pytest.mark.parametrize("leaving", ["Finish later", "History"])
def test_leaving_waits_for_an_upload(new_tab, kiosk, leaving):
    tab, held = new_tab(), []
    tab.start(leaving)
    tab.page.route("**/upload_file/**", lambda route: held.append(route))
    tab.choose_file("left", "third.jpg", DISEASED)
    tab.sees("It has not arrived")
    tab.tap(leaving, then="will be left once third.jpg")
    held.pop().continue_()
    tab.lacks("Cancel visit")
    draft = Clinic.as_owner(kiosk.store).visits_under_way()[0]
    assert (draft.patient.id, draft.photographs) == (leaving, 1)


def test_an_upload_that_dies_with_its_tab_is_still_missed(new_tab):
    tab = new_tab()
    tab.start("closed")
    tab.upload("left", "left.jpg", LEFT)
    tab.upload("right", "right.jpg", RIGHT)
    tab.page.route("**/upload_file/**", lambda route: None)
    tab.choose_file("left", "third.jpg", DISEASED)
    tab.sees("It has not arrived")
    tab.page.close()
    tab = new_tab()
    go_on_with(tab, "closed")
    tab.tap("Screen and save")
    tab.outcome("Inconclusive")
    tab.sees("may be this patient's: third.jpg")


def test_one_mistyped_field_costs_no_other(new_tab, kiosk):
    tab = new_tab()
    tab.start("typo")
    tab.fill("Pressure, left", "18,5 x")
    tab.fill("Birth date", "23/04/1961")
    tab.fill("Name", "Ana Quill")
    tab.page.get_by_text("A curtain or shadow").click()
    tab.sees("must see an ophthalmologist today")
    tab.fill("Pressure, right", "17")
    tab.tap("Finish later", then="could not be read, and was not kept")
    go_on_with(tab, "typo")
    expect(tab.page.get_by_label("Name")).to_have_value("Ana Quill")
    expect(tab.page.get_by_label("Pressure, right")).to_have_value("17")
    tab.tap("Screen and save", then="to be seen by an ophthalmologist today")
    (visit,) = Clinic.as_owner(kiosk.store).visits(Query("typo"))
    tab.look_up(visit)
    tab.page.get_by_text("Correct the vision or the day").click()
    tab.page.get_by_text("A curtain or shadow", exact=True).click()
    tab.settle()
    tab.tap("Save the correction", then="The outcome is now: Inconclusive")


@pytest.fixture
def camera(kiosk, tmp_path):
    Clinic.as_owner(kiosk.store).change_settings(camera_folder=tmp_path)
    yield tmp_path
    Clinic.as_owner(kiosk.store).change_settings(camera_folder=None, language="en")


def test_parked_patients_keep_their_own_photographs(new_tab, kiosk, camera):
    tab = new_tab()
    for patient, data in (("parked-A", LEFT), ("parked-B", DISEASED)):
        tab.start(patient)
        (camera / f"{patient}.jpg").write_bytes(data + patient.encode())
        tab.sees(f"{patient}.jpg, saved at")
        tab.tap("Finish later", then="New visit")
    go_on_with(tab, "parked-A")
    tab.sees("parked-A.jpg, saved at")
    tab.lacks("parked-B.jpg")
    tab.tap_away("Add as left eye", "Is it this patient's?")
    tab.page.get_by_text("Correct the ID").first.click()
    tab.fill("The right patient's ID", "meant-A")
    tab.tap("Change it", then="meant-A")
    tab.tap("Screen and save")
    tab.outcome("Inconclusive")
    assert Clinic.as_owner(kiosk.store).search(Query("meant-A")).total == 1
    tab.tap("Next patient", then="New visit")
    go_on_with(tab, "parked-B")
    tab.tap("Cancel visit", then="wait in the inbox")
    tab.start("meant-B")
    tab.page.get_by_text("From a visit that was cancelled today").click()
    tab.tap_away("Add as left eye", "Taken for patient parked-b")
    expect(tab.page.locator(".thumbnail")).to_contain_text("parked-B.jpg")


def test_the_cameras_card_has_room_for_spanish_on_a_tablet(new_tab, kiosk, camera):
    tab = new_tab()
    tab.page.set_viewport_size({"width": 768, "height": 1024})
    tab.start("tableta")
    (camera / "new.jpg").write_bytes(RIGHT + b"tableta")
    Clinic.as_owner(kiosk.store).change_settings(language="es")
    tab.sees("¿Es de este paciente?")
    assert tab.page.locator(".offer").first.bounding_box()["width"] > 280


def test_a_visit_cannot_be_signed_until_its_photographs_show(new_tab, kiosk, screened):
    visit, held, tab = saving.save(kiosk.store, *copied(screened, "unseen"), "test"), [], new_tab()
    tab.page.route("**/openseadragon.min.js", lambda route: held.append(route))
    tab.look_up(visit)
    tab.page.get_by_text("Sign this visit").click()
    tab.button("Sign").press("Enter")
    tab.page.wait_for_timeout(1000)
    assert Clinic.as_owner(kiosk.store).visit(visit.id).review is None
    held.pop().continue_()
    for _again in range(4):
        expect(tab.page.locator(".st-key-grading .pane[data-picture]")).to_have_count(2)
        tab.page.get_by_text("Sign this visit").click()
        expect(tab.page.locator(".st-key-result .pane[data-picture]")).to_have_count(2)
        tab.page.get_by_text("Sign this visit").click()
    tab.tap("Sign", then="Signed unseen")
