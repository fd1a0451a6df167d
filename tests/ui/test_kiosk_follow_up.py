"""From poor vision to a patient who has been seen, in a browser."""

from datetime import date, timedelta

import pypdfium2
from playwright.sync_api import expect

from funduscope import Clinic, Eye, Query
from funduscope.clinic.visits import archive
from funduscope.clinic.visits.history import Period
from funduscope_ui.kiosk.screens.history.trends import chart, unbroken
from tests.support.pictures import retina, saved
from tests.support.visits import overwrite_screening


def pick(tab, label, option):
    tab.page.get_by_role("combobox", name=label).click()
    wanted = tab.page.get_by_role("option", name=option).first
    tab.page.get_by_role("option").first.hover()
    if option == "Another value":  # the list draws only what is in view
        tab.page.mouse.wheel(0, 2000)
    wanted.click()
    tab.settle()


def four_months_pass(store, visit):
    then = visit.screening.model_copy(update={"photographed": date.today() - timedelta(120)})
    with store.writing() as db:
        overwrite_screening(db, visit, then)
        time = (visit.time - timedelta(120)).isoformat()
        db.execute("UPDATE visits SET time = ? WHERE id = ?", (time, visit.id))
        archive.index(db, archive.read(db, visit.id))


def test_poor_vision_to_a_signed_referral_a_spanish_letter_overdue_and_seen(kiosk, new_tab):
    tab, clinic = new_tab(), Clinic.as_owner(kiosk.store)
    tab.start("V1")
    pick(tab, "Language", "Spanish")
    pick(tab, "Vision, left eye", "6/18")
    tab.fill("Pressure, right", "240")
    tab.page.keyboard.press("Enter")
    tab.sees("give it in mmHg")
    for eye in Eye:
        tab.upload(eye, f"{eye}.jpg", saved(retina(eye)))
    expect(tab.button("Screen and save")).to_be_disabled()
    tab.fill("Pressure, right", "14")
    pick(tab, "Vision, right eye", "Another value")
    tab.lacks("give it in mmHg")
    tab.fill("Vision, right eye: Another value", "6/9-1")  # and no Enter
    tab.tap("Screen and save")
    tab.outcome("Refer")
    tab.sees("Vision in the left eye is poor (6/18).", "right eye 6/9-1; left eye 6/18")

    tab.tap("Review", then="1 visit")
    tab.tap("View", then="Sign and next")
    tab.sign(then="Signed V1: Refer.")

    (visit,) = clinic.visits(Query(patient_id="V1"))
    four_months_pass(kiosk.store, visit)
    tab = new_tab()
    tab.sees("Overdue: 1")
    tab.tap("Work list", then="Overdue (1)")
    assert b"overdue," in tab.download("This list as CSV")[1]
    tab.tap("View", then="Overdue since")
    letter = (
        pypdfium2.PdfDocument(tab.download("Patient's letter")[1])[0]
        .get_textpage()
        .get_text_range()
    )
    assert "ojo izquierdo" in letter.lower()
    assert "%" not in letter
    tab.choose("What has happened?", "Seen")
    pick(tab, "Left eye (OS): diabetic retinopathy", "1 Mild")
    tab.page.locator(".st-key-referral").get_by_label("Note").fill("<b>Cataract</b>")
    tab.tap("Save the follow-up", then="Referral: Seen")
    tab.sees("Left eye (OS): grade 1. <b>Cataract</b>", "Entered by Dr Okafor")
    tab.tap("Back to the list", then="Nobody needs anything now.")
    (period,) = clinic.trends(date(2000, 1, 1))
    assert (period.seen_in_time, period.confirmed) == (0, 1)


def test_trends_keeps_empty_months_and_draws_shares_on_a_full_scale():
    periods = [Period("2025-11", 4, 0.25, 0, None), Period("2026-01", 2, 0, 0, 1)]
    rows = unbroken(periods, None, date(2026, 2, 1))
    assert [(row["start"], row["visits"]) for row in rows] == [
        *[("2025-11", 4), ("2025-12", 0), ("2026-01", 2), ("2026-02", 0)]
    ]
    shares = chart(rows, "referral_rate", "")
    assert [row["referral_rate"] for row in shares["data"]["values"]] == [0.25, None, 0, None]
    assert shares["encoding"]["y"]["scale"] == {"domain": [0, 1]}
