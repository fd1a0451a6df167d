"""The register: importing it, who is invited, and in which order."""

import csv
import io
import json
import random
from datetime import date, timedelta
from pathlib import Path

import pypdfium2
import pytest
import xlsxwriter

from funduscope import AccessError, Clinic, FunduscopeError, Patient, Role, StaleError
from funduscope.clinic.models import Call, ContactKind
from funduscope.clinic.patients.erasure import erase_expired
from funduscope.clinic.patients.register import cells
from funduscope.clinical import Outcome
from funduscope.intervals import STANDARD
from tests.support.visits import HOSTILE, days_pass, readable_in, sign

TODAY = date.today()
SHEET = f"""ID,Name,DOB,Sex,Phone,Village,Language,Type,Year of diagnosis,HbA1c,Last screened
007,Ana Quill,23/04/1961,F,0712 345 678,Kisumu,Spanish,2,{TODAY.year - 3},6.5%,
008,Omar Reed,02/03/1950,M,+254 700 000 111,Siaya,ar,Type 1,{TODAY.year - 25},97,never
009,Zoë Stone,01/12/1970,F,,kisumu,,T2DM,,"8,1",{TODAY - timedelta(400)}
010,Lee Park,05/06/1980,M,0733 000 222,Siaya,,,,,{TODAY - timedelta(90)}
"""


@pytest.fixture
def clinic(store, screener):
    return Clinic.as_owner(store, screener)


def imported(clinic, text, name="register.csv", **columns):
    data = text.encode() if isinstance(text, str) else text
    planned = clinic.register.plan(clinic.register.read(Path(name), data, columns))
    clinic.register.apply(planned)
    return planned


def due(clinic, *call, **where):
    return [person.patient.id for _call, person in clinic.register.due(*call, **where)]


def test_from_a_sheet_to_letters_and_text_messages(store, command, tmp_path):
    def run(*arguments):
        return command("funduscope", "register", *arguments, "--data-dir", store.folder)

    def listed(*options):
        return [json.loads(line) for line in run("list", "--json", *options).out.splitlines()]

    (sheet := tmp_path / "register.csv").write_text(SHEET, "utf-8")
    assert ("New: 4." in run("import", sheet, "--dry-run").out, listed()) == (True, [])
    assert run("import", sheet).status == 0
    assert "Unchanged: 4." in run("import", sheet).out
    first = listed()[0]
    assert [first[name] for name in ("patient", "name", "phone", "status", "due", "hba1c")] == [
        *("007", "Ana Quill", "0712 345 678", "eligible", str(TODAY), 48)
    ]
    assert [each["patient"] for each in listed("--due")] == ["008", "007", "009"]
    assert [each["patient"] for each in listed("--due", "--village=KISUMU")] == ["007", "009"]

    assert "Invited: 3." in run("invite", tmp_path / "a.pdf", "--csv", tmp_path / "a.csv").out
    pages = [p.get_textpage().get_text_range() for p in pypdfium2.PdfDocument(tmp_path / "a.pdf")]
    for page, word in zip(pages, ("Omar", "Invitación", "Invitation"), strict=True):
        assert word in page
    rows = list(csv.DictReader(io.StringIO((tmp_path / "a.csv").read_text("utf-8-sig"))))
    assert [(row["patient"], row["phone"], row["language"]) for row in rows] == [
        ("008", "'+254 700 000 111", "ar"),
        ("007", "0712 345 678", "es"),
    ]
    assert "Nobody is to be invited" in run("invite", tmp_path / "b.pdf").out
    run("status", "007", "died")
    run("invite", tmp_path / "b.pdf", "--again")
    assert len(pypdfium2.PdfDocument(tmp_path / "b.pdf")) == 2


def test_an_invitation_that_cannot_be_written_is_not_recorded(clinic, tmp_path):
    imported(clinic, SHEET)
    (tmp_path / "file").touch()
    with pytest.raises(FunduscopeError):
        clinic.register.invite(pdf=tmp_path / "file" / "out.pdf")
    assert clinic.register.counts() == {Call.INVITE: 3}


def test_a_workbook_with_its_own_headings_is_mapped_once(clinic, command, store, tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "register.xlsx") as book:
        sheet, percent = book.add_worksheet(), book.add_format({"num_format": "0.0%"})
        sheet.write_row(0, 0, ["Hillside diabetes register"])
        sheet.write_row(2, 0, ["Folder no", "Jina", "Simu", "HbA1c", "DOB"])
        sheet.write_row(3, 0, ["0042", HOSTILE[0], "0712345678"])
        sheet.write(3, 2, 712345678, book.add_format({"num_format": "0000\\ 000\\ 000"}))
        sheet.write(3, 3, 0.075, percent)
        sheet.write(3, 4, date(1961, 4, 3), book.add_format({"num_format": "dd/mm/yyyy"}))
    where = ("register", "import", path, "--data-dir", store.folder)
    assert "which of folder_no, jina" in command("funduscope", *where).err
    flags = ("--column=patient_id=Folder no", "--column=name=jina", "--column=phone=Simu")
    assert command("funduscope", *where, *flags).status == 0
    assert "Unchanged: 1." in command("funduscope", *where).out
    person = clinic.register.person("0042")
    assert person.patient == Patient(id="0042", name=HOSTILE[0], birth_date=date(1961, 4, 3))
    assert (person.entry.phone, person.entry.hba1c) == ("0712345678", 58)


def test_nobody_is_merged_and_every_row_that_is_not_taken_is_named(clinic):
    imported(clinic, SHEET)
    planned = imported(
        clinic,
        """ID,Name,DOB,Phone,HbA1c,Status
        007,Bea Other,1961-04-23,1111,,
        8,Omar Reed,1950-03-02,,,
        9,Not Zoe,1999-09-09,,high,
        010,Park Lee,,0733 999 999,,
        ,No Number,,,,
        11,Twin One,,,,
        11,Twin Two,,,,
        1.23E+11,Rounded,,,,
        12,Bad Day,1961-13-45,,,
        13,Odd Status,,,,perhaps
        14,Same Twice,,,,deceased
        14,Same Twice,,,,deceased
        """,
    )
    assert [remark.row for remark in planned.not_taken] == [2, 3, 6, 7, 8, 9, 10, 11]
    assert [remark.row for remark in planned.sheet.cells_left_out] == [4]
    assert [*map(str, planned.changed)] == ["Row 5: 010: Telephone 0733 000 222 → 0733 999 999"]
    people = {each.patient.id: each for each in clinic.register.find().people}
    assert list(people) == ["007", "008", "009", "010", "14", "9"]
    assert (people["007"].entry.phone, people["010"].entry.village) == ("0712 345 678", "Siaya")
    assert people["14"].entry.status == "died"


@pytest.mark.parametrize(
    ("cells", "status"),
    [
        ("Ana Quill,inactive,2020-03-01", "died"),
        ("Ana Quill,Died 2020,", "died"),
        ("Ana Married,,yes", "suspended"),
        ("Ana Quill,,see notes", "suspended"),
        *(
            (f"Ana Quill,,{word}", "eligible")
            for word in ("None", "No.", "Não", "0000-00-00", "0.0")
        ),
    ],
)
def test_a_death_stops_letters_even_in_a_row_that_is_not_taken(clinic, cells, status):
    imported(clinic, "ID,Name\n1,Ana Quill")
    imported(clinic, f"ID,Name,Status,Death date\n1,{cells}")
    assert clinic.register.person("1").entry.status == status


def test_a_declined_column_stays_declined_and_a_muddled_one_costs_no_row(clinic):
    sheet = "ID,Contact,Last screened\n1,Son: Bob,03/25/2020\n2,,25/03/2020"
    assert len(imported(clinic, sheet, phone="").sheet.cells_left_out) == 2
    assert (len(imported(clinic, sheet).unchanged), clinic.register.person("1").entry.phone) == (
        2,
        "",
    )


def test_every_recent_batch_can_be_printed(clinic):
    imported(clinic, SHEET)
    assert [clinic.register.invite(village=each) for each in ("Kisumu", "Siaya")] == [2, 1]
    pdfs = map(clinic.register.pdf, clinic.register.batches())
    assert [len(pypdfium2.PdfDocument(each)) for each in pdfs] == [1, 2]


def test_a_refusal_outlasts_a_mistyped_id(clinic, add_visit):
    visit = add_visit("88", days_ago=500)
    clinic.register.change(clinic.register.person("88"), phone="0712")
    clinic.correct_patient(visit.patient, Patient(id="88", screening_consent="declined"))
    clinic.move_visit(clinic.plan_move(visit.id, "89"))
    assert (clinic.register.person("89").entry.phone, clinic.register.invite()) == ("0712", 0)


def test_a_plan_is_refused_once_the_register_has_changed(clinic, add_visit):
    planned = clinic.register.plan(clinic.register.read(Path("a.csv"), SHEET.encode()))
    add_visit(Patient(id="007", name="Somebody Else"))
    with pytest.raises(StaleError):
        clinic.register.apply(planned)
    assert clinic.register.find().total == 1


@pytest.mark.parametrize("status", ["eye_clinic", "suspended", "opted_out", "moved", "died"])
def test_only_the_eligible_are_invited_whatever_a_later_sheet_says(
    clinic, store, add_visit, status
):
    visit, register = add_visit("1", days_ago=500), clinic.register
    assert (due(clinic), clinic.referrals.counts()) == (["1"], {"recall": 1})
    register.change(register.person("1"), status=status, until=TODAY)
    imported(clinic, "ID,Status\n1,active")
    assert (register.invite(), clinic.referrals.counts(), clinic.due_for_recall(TODAY).total) == (
        0,
        {},
        0,
    )
    if status == "died":
        with pytest.raises(FunduscopeError, match="has died"):
            clinic.letter(visit.id)
    register.change(register.person("1"), until=TODAY - timedelta(1))
    assert register.invite() == (status == "suspended")


def test_reminders_then_the_clinician_and_a_visit_starts_afresh(staff, store, add_visit):
    admin, register = staff[Role.ADMIN], staff[Role.ADMIN].register
    imported(admin, "ID,Name\n1,Ana Quill\n2,Bob Stone")
    register.note_contact(register.person("2"), ContactKind.NO_ANSWER)
    for need in (Call.INVITE, Call.REMIND, Call.REMIND):
        assert (register.counts(), register.invite()) == ({need: 2}, 2)
        days_pass(store, 27)
        assert (register.counts(), register.invite()) == ({Call.INVITED: 2}, 0)
        days_pass(store, 1)
    assert (register.counts(), register.invite()) == ({Call.CLINICIAN: 2}, 0)
    add_visit("1")
    came = register.person("1")
    assert (due(admin), came.invitations, came.due) == (["2"], 0, STANDARD.none.due(TODAY))
    assert vars(register.reach(TODAY - timedelta(365))) == {
        "eligible": 2,
        "screened": 1,
        "invited": 2,
        "came": 1,
    }
    with pytest.raises(AccessError):
        register.note_contact(register.person("2"), ContactKind.RESTART)
    staff[Role.CLINICIAN].register.note_contact(register.person("2"), ContactKind.RESTART)
    assert register.counts() == {Call.INVITE: 1}


def test_a_referred_patient_is_rung_about_that_and_not_invited(clinic, add_visit):
    imported(clinic, SHEET)
    add_visit("007", days_ago=500, outcome=Outcome.REFER, interval=STANDARD.moderate)
    assert "007" not in due(clinic)
    (task,) = clinic.referrals.work_list(village="kisumu").tasks
    assert (task.need, task.phone) == ("overdue", "0712 345 678")
    assert clinic.referrals.work_list(village="Siaya").tasks == []
    assert clinic.referrals.csv().decode().rstrip().endswith(",0712 345 678")


@pytest.mark.parametrize(
    ("text", "found"),
    [("zoe", "009"), ("quill ana", "007"), ("+254 712-345678", "007"), ("0700000111", "008")],
)
def test_a_patient_is_found_by_name_or_telephone(clinic, text, found):
    imported(clinic, SHEET)
    assert [each.patient.id for each in clinic.register.find(text).people] == [found]


def test_somebody_on_the_register_outlasts_a_visit_that_was_never_theirs(clinic, store, add_visit):
    imported(clinic, SHEET)
    add_visit("010", days_ago=900)
    clinic.move_visit(clinic.plan_move(add_visit("007").id, "new"))
    assert (clinic.patient("new").name, "007" in due(clinic)) == ("", True)
    clinic.erase_patient(clinic.patient("new"))
    clinic.change_settings(retention_years=1)
    assert (erase_expired(store, TODAY), clinic.register.find().total) == (0, 4)
    clinic.register.note_contact(clinic.register.person("007"), ContactKind.CALL, "Zebra Street")
    clinic.erase_patient(clinic.patient("007"))
    left = readable_in(store)
    assert [text for text in (b"Quill", b"345 678", b"712345678", b"Zebra") if text in left] == []


def test_hba1c_reads_the_same_in_either_unit():
    rng = random.Random(0)
    for percent in (round(rng.uniform(4, 19), 1) for _ in range(200)):
        forms = (percent, f"{percent} %", f"{percent}".replace(".", ","), percent / 100)
        (value,) = {cells.hba1c(str(form)) for form in forms}
        assert cells.hba1c(f"{value} mmol/mol") == value
    assert [cells.hba1c(cell) for cell in ("6.5", "8", "10")] == [48, 64, 86]


@pytest.mark.parametrize("row", ["123,Bo Li", "'00123,Bo Married"])
def test_a_death_stops_letters_though_a_spreadsheet_changed_the_id(clinic, row):
    imported(clinic, "ID,Name\n00123,Bo Li")
    assert imported(clinic, f"ID,Name,Died\n{row},yes").not_taken
    assert due(clinic) == []


def test_a_refusal_outlasts_a_suspension(clinic):
    imported(clinic, "ID,Name\n1,Ana Quill")
    person = clinic.register.person("1")
    clinic.register.change(person, status="suspended", until=TODAY - timedelta(1))
    assert due(clinic) == ["1"]
    declined = Patient(id="1", name="Ana Quill", screening_consent="declined")
    clinic.correct_patient(person.patient, declined)
    assert due(clinic) == []


def test_a_patient_who_was_rung_for_a_retake_stays_on_the_work_list(clinic, add_visit):
    add_visit("1", days_ago=3, outcome=Outcome.INCONCLUSIVE, interval=None)
    clinic.register.note_contact(clinic.register.person("1"), ContactKind.CALL)
    assert [task.need for task in clinic.referrals.work_list().tasks] == ["retake"]


def test_an_inconclusive_visit_that_is_signed_as_clear_sets_the_invitation(
    clinic, store, add_visit
):
    visit = add_visit("1", days_ago=800, outcome=Outcome.INCONCLUSIVE, interval=None)
    assert due(clinic) == []
    assert sign(store, visit).standing.outcome is Outcome.NO_REFERRAL
    assert due(clinic) == ["1"]


def test_what_is_typed_on_a_patients_page_is_kept_or_refused(clinic):
    imported(clinic, "ID,Name\n1,Ana Quill")
    register = clinic.register
    for typed, stored in (("10.5", 91), ("12 mmol/mol", 12), (" ", None)):
        register.change(register.person("1"), hba1c=typed)
        assert register.person("1").entry.hba1c == stored
    with pytest.raises(FunduscopeError, match="58 mmol/mol"):
        register.change(register.person("1"), hba1c="high")
    with pytest.raises(FunduscopeError, match="Suspended"):
        register.change(register.person("1"), until=TODAY + timedelta(30))
