"""From a row of the register to next year's recall, in a real browser."""

import pypdfium2
from playwright.sync_api import expect

from funduscope import Clinic, Eye
from tests.support.pictures import retina, saved
from tests.support.programs import eventually
from tests.support.visits import days_pass

SHEET = """Folder no;Name;Tel;Village;Language
0042;Ana <b>Quill</b>;0712 345 678;Kisumu;es
0043;Bob Stone;0733 000 222;Siaya;
;No Number;;;
"""


def pick(tab, label, option):
    tab.page.get_by_role("combobox", name=label).click()
    tab.page.get_by_role("option", name=option, exact=True).click()


def letters(tab):
    pages = pypdfium2.PdfDocument(tab.download("Letters to print")[1])
    return [" ".join(page.get_textpage().get_text_range().split()) for page in pages]


def test_a_row_is_invited_reminded_screened_and_recalled(new_tab, kiosk):
    tab = new_tab()
    tab.tap("Patients", then="0 patients")
    tab.page.get_by_text("Import the register").click()
    tab.upload("register", "register.csv", SHEET.encode(), "Choose the column", unique=False)
    pick(tab, "Patient ID", "folder_no")
    tab.sees("New: 2.", "Row 4: it has no ID")
    assert Clinic.as_owner(kiosk.store).patient("0042") is None
    tab.tap("Make these changes", then="2 patients")

    tab.page.locator("[class*=st-key-row-person]", has_text="Bob").get_by_role("button").click()
    tab.sees("Invitations and calls")
    tab.tap("Rang, with no answer", then="Dr Okafor: Rang")
    tab.fill("HbA1c", "10.5")
    tab.fill("Year of diagnosis", "2001")
    tab.tap("Save", then="The details are saved")
    expect(tab.page.get_by_label("HbA1c")).to_have_value("91 mmol/mol")
    expect(tab.page.get_by_label("Year of diagnosis")).to_have_value("2001")
    tab.fill("Year of diagnosis", "")
    pick(tab, "Status", "Died")
    tab.tap("Save")
    register = Clinic.as_owner(kiosk.store).register
    eventually(lambda: register.person("0043").entry.status == "died")
    assert register.person("0043").entry.diagnosed is None

    tab.tap("Visit", then="To be invited: 1")
    tab.tap("Work list", then="0712 345 678")
    pick(tab, "Village", "Siaya")
    tab.sees("Nobody needs anything now")
    pick(tab, "Village", "Kisumu")
    tab.tap("Invite them", then="has 1 to print")
    (letter,) = letters(tab)
    assert ("Ana <b>Quill</b>" in letter, "Le corresponde" in letter) == (True, True)
    assert b"0042,Ana <b>Quill</b>,0712 345 678,es" in tab.download("Text messages as CSV")[1]

    days_pass(kiosk.store, 28)
    tab.tap("Visit", then="To be reminded: 1")
    tab.tap("Work list", then="To be reminded (1)")
    tab.tap("Invite them", then="has 1 to print")
    assert "aún no le hemos visto" in letters(tab)[0]

    tab.tap("Visit", then="New visit")
    tab.fill("find them by name or telephone", "712345678")
    tab.page.keyboard.press("Enter")
    tab.tap("Start", then="Returning patient")
    for eye in Eye:
        tab.upload(eye, f"{eye}.jpg", saved(retina(eye)))
    tab.tap("Screen and save")
    tab.outcome("No referral")
    tab.tap("Follow-up", then="Nobody needs anything now")
    tab.tap("History", then="Patient ID or name")
    tab.choose("View", "Trends")
    tab.sees("Coverage: 100%", "1 of 1 eligible", "Uptake: 100%")

    days_pass(kiosk.store, 365)
    tab.tap("Follow-up")
    tab.tap("To be invited (1)", then="Invite them")
    tab.tap("View", then="Invitations and calls")
    expect(tab.page.get_by_text("Invited by letter or text")).to_have_count(2)
    expect(tab.page.locator("[class*=st-key-row-own]")).to_contain_text("No referral")
