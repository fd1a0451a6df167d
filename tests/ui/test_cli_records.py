import io
import json

import pypdfium2
import pytest

from funduscope.clinic.accounts.logins import log_in
from tests.support.pictures import dicom, retina, saved
from tests.support.visits import sign


@pytest.fixture
def records(command, store):
    def run(*arguments, folder=store.folder, status=0):
        done = command("funduscope", *arguments, "--data-dir", folder)
        assert done.status == status, done.err
        return done.out + done.err

    return run


def test_export_back_up_erase_and_restore(records, store, add_visit, tmp_path):
    visit = sign(store, add_visit("[red]7"))
    add_visit("8", days_ago=9)
    assert (
        json.loads(records("records", "list", "--patient", "[red]7", "--json"))["visit"] == visit.id
    )
    for form, start in (("pdf", b"%PDF"), ("fhir", b"{")):
        records("records", form, visit.id, tmp_path / form)
        assert (tmp_path / form).read_bytes().startswith(start)
    records("records", "csv", tmp_path / "a.csv", "--since", visit.time.date())
    assert len((tmp_path / "a.csv").read_text().splitlines()) == 2
    assert "Wrote 2 labelled" in records("records", "training-set", tmp_path / "set")
    records("records", "backup", tmp_path / "b.zip")
    records("records", "erase", "[red]7", "--yes")
    assert "[red]7" not in records("records", "list")
    assert f"erased  visit:{visit.id}" in records("records", "audit")
    records("records", "restore", tmp_path / "b.zip", folder=tmp_path / "new")
    assert "[red]7" in records("records", "list", folder=tmp_path / "new")
    next((tmp_path / "new").rglob("*.jpg.age")).unlink()
    assert "Faults found: 1" in records("records", "verify", folder=tmp_path / "new", status=1)


@pytest.mark.parametrize(
    "arguments", [("erase", "9", "--yes"), ("pdf", "../x", "o"), ("restore", "gone.zip")]
)
def test_a_mistake_is_one_line(records, arguments):
    assert records("records", *arguments, status=1).count("\n") == 1


def test_accounts(records, store, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("first password\nsecond password\n"))
    records("accounts", "add", "root", "--role", "admin")
    records("accounts", "change", "root", "--password")
    assert log_in(store, "root", "second password")
    assert records("accounts", "list").split() == ["admin", "root", "root"]


def test_screen_writes_documents_and_takes_a_clinics_choices(command, tmp_path):
    (tmp_path / "a.dcm").write_bytes(dicom(retina(), PatientID="7", PatientName="Quill^Ana"))
    (tmp_path / "b.jpg").write_bytes(saved(retina("right")))
    left = ("funduscope", "screen", "--left", tmp_path / "a.dcm")
    documents = ("--pdf", tmp_path / "r.pdf", "--fhir", tmp_path / "r.json")
    result = json.loads(command(*left, "--absent=right", "--only=dr", "--json", *documents).out)
    assert (result["outcome"], result["screened_for"]) == ("no_referral", ["dr"])
    assert result["unphotographed"] == {"right": "absent"}
    assert (
        "Ana Quill" in pypdfium2.PdfDocument(tmp_path / "r.pdf")[0].get_textpage().get_text_range()
    )
    assert json.loads((tmp_path / "r.json").read_text())["resourceType"] == "Bundle"
    table = command(*left, "--impossible=right").out
    assert all(
        text in table for text in ("REFER", "Not a glaucoma suspect", "Cannot be photographed")
    )
    assert command(*left, "--absent=left").status == 2
    assert command("funduscope", "screen", tmp_path, *documents).status == 2
