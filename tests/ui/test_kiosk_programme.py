"""From the desk, through two blind graders and an arbiter, to the patient being told."""

from playwright.sync_api import expect

from funduscope import Clinic, Eye, Query
from tests.support.browser import Tab, running_kiosk
from tests.support.pictures import retina, saved
from tests.support.programme import GRADERS
from tests.support.programs import eventually


def test_a_disagreement_is_arbitrated_and_the_clinic_tells_the_patient(
    new_tab, kiosk, chromium, tmp_path
):
    def sync(tab):
        tab.tap("Status", then="The programme")
        tab.fill("The stick or folder", str(stick))
        tab.tap("Sync now", then="Packets refused: 0")

    def grade_blind(login, left):
        centre.become(login)
        centre.tap("Review", then="Waiting: 1")
        centre.tap("Grade the next, blind", then="Blind grading")
        expect(centre.page.locator(".pane[data-picture]")).to_have_count(2)
        centre.lacks("Quill", "K-9", "Grader:", "Refer urgently")
        expect(centre.page.locator(".outcome, .st-key-sign-off [aria-checked=true]")).to_have_count(
            0
        )
        centre.sign(then="Answer every question", button="Sign and next")
        for group in centre.page.get_by_role("radiogroup").all():
            group.locator("button").first.click()
            centre.settle()
        centre.choose("Left eye, diabetic retinopathy", left)
        centre.tap("Sign and next", then="No other visit is yours")

    (stick := tmp_path / "stick").mkdir()
    centre, desk = Tab(chromium.new_page(viewport={"width": 1366, "height": 768})), new_tab("ada")
    with running_kiosk(tmp_path / "centre", staff=GRADERS) as district:
        centre.page.goto(district.url)
        centre.log_in("ada")
        for tab in (centre, desk):
            tab.tap("Settings", then="Clinic name")
            tab.choose("View", "The programme")
        centre.fill("invite a clinic by its name", "Hill")
        invitation = centre.download("Invite")[1]
        desk.upload("invitation", "invitation.json", invitation, "Joined as Hill", unique=False)

        desk.tap("Visit", then="New visit")
        desk.start("K-9")
        desk.fill("Name", "Ana Quill")
        desk.page.get_by_text("Flashes or new floaters").click()
        for eye in Eye:
            desk.upload(eye, f"Quill-{eye}.jpg", saved(retina(eye)))
        desk.tap("Screen and save")
        desk.outcome("Refer urgently")
        sync(desk)
        desk.sees("With no receipt: 1")

        centre.page.get_by_text("Grade blind, and every").click()
        centre.fill("Sync by itself", str(stick))
        centre.tap("Save", then="Saved.")
        eventually(lambda: Clinic.as_owner(district.store).search(Query()).total)
        grade_blind("gil", "4 Proliferative")
        grade_blind("hana", "1 Mild")

        centre.become("omar")
        centre.tap("Review", then="For the arbiter")
        centre.tap("View", then="Its graders disagree")
        centre.sees("Gil Grader", "Hana Grader", "Hill/K-9")
        expect(centre.page.locator(".pane[data-picture]")).to_have_count(2)
        centre.choose("Left eye, diabetic retinopathy", "3 Severe")
        centre.fill("Note (needed", "No new vessels")
        centre.tap("Sign", then="Signed Hill/K-9")
        sync(centre)
        centre.tap("History", then="Patient ID or name")
        centre.choose("View", "The programme's report")
        centre.sees("By clinic", "By grader")
        assert b"Hill" in centre.download("HTML")[1]
    centre.page.close()
    assert "Traceback" not in district.log.read_text()

    sync(desk)
    desk.tap("Follow-up", then="To be told (1)")
    desk.tap("View", then="Signed by Dr Omar")
    desk.sees("Grade 3")
    desk.tap_away("The patient has been told", "has not heard this outcome")
    assert Clinic.as_owner(kiosk.store).count_to_tell() == 0
