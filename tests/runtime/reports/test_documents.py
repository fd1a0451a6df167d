import csv
import gettext
import io
import json
import re
from datetime import date

import numpy as np
import pypdfium2
import pytest
from fhir.resources.R4B.bundle import Bundle

from funduscope import Answer, Clinic, Eye, Grade, PhotoFile, Unphotographed
from funduscope.clinical import DISCLAIMER
from funduscope.locale import long_date, translated
from funduscope.photo.lesions import Lesion
from funduscope.records.patient import Patient
from funduscope.records.recording import record_visit
from funduscope.reports import names
from funduscope.reports.fhir import fhir_json
from funduscope.reports.pdf import pdf_report
from funduscope.reports.table import visits_csv
from funduscope.vision import entered_vision
from tests.support.pictures import retina, saved, with_spots
from tests.support.scripted import with_details
from tests.support.visits import HOSTILE, copied, sign


def only_page(visit, files, clinic=""):
    (page,) = pypdfium2.PdfDocument(pdf_report(visit, files, clinic))
    return page


def text_of(page):
    return " ".join(page.get_textpage().get_text_range().split())


@pytest.mark.parametrize(
    "name", ["Zoë Łukasz Nguyễn", "Иванова Мария", "王小明", "陳김さ", *HOSTILE]
)
def test_the_pdf_prints_a_name_as_it_is(screened, name):
    page = only_page(*copied(screened, Patient(id="1", name=name)))
    text, drawn = page.get_textpage(), np.asarray(page.render(3).to_pil().convert("L"))[::-1]
    start, length = text.search(name).get_next()
    for index in (i for i in range(start, start + length) if name[i - start] != " "):
        left, bottom, right, top = (round(3 * edge) for edge in text.get_charbox(index))
        assert drawn[bottom : top + 1, left : right + 1].min() < 128


def test_the_pdf_keeps_to_one_page_and_says_what_it_must(store, add_visit, screened):
    visit = add_visit(Patient(id="W" * 64, name="W" * 100))
    signed = sign(store, visit, "W" * 399 + "!", left=Answer(Grade.SEVERE, True))
    text = text_of(only_page(signed, screened[1], "W" * 80))
    for said in ("Refer urgently", "Signed by Dr Okafor", "Model: Grade 0", "disease only", "W!"):
        assert said in text
    assert DISCLAIMER in text
    assert text.index("Right eye (OD)") < text.index("Left eye (OS)")
    assert "Preliminary" in text_of(only_page(visit, screened[1]))


def test_a_referral_has_its_deadline_first_and_none_of_the_models_numbers(
    store, add_visit, screened
):
    vision = entered_vision({Eye.LEFT: "6/9"}, None, {})
    visit = sign(store, add_visit(vision=vision), "Seen", left=Answer(Grade.MODERATE))
    page = only_page(visit, screened[1])
    text = text_of(page)
    order = ["and referral", f"To be seen by {long_date(visit.deadline)}", "The left eye shows"]
    order += ["left eye 6/9"]
    assert "%" not in text
    assert sorted(order, key=text.index) == order
    assert all(line in text for line in visit.screening.camera_lines)
    boxes = [each.get_bounds() for each in page.get_objects([pypdfium2.raw.FPDF_PAGEOBJ_IMAGE])]
    assert sum(right - left > 0.4 * page.get_width() for left, _, right, _ in boxes) == 2


@pytest.mark.parametrize("spare", [True, False])
def test_only_a_photograph_that_is_needed_is_to_be_retaken(screener, spare):
    good, dark = retina("left"), retina("left").point(lambda level: level // 25)
    left = [saved(good), saved(dark)] if spare else [saved(dark)]
    visit, files = record_visit(screener.screen(left, saved(retina("right"))), Patient())
    assert visit.screening.eyes[Eye.LEFT].photos[-1].problems
    text = text_of(only_page(visit, files))
    assert ("No referral" in text, "Too dark" in text) == (spare, not spare)
    assert ("retake" in text.lower()) != spare


def resources(visit):
    data = fhir_json(visit, "Clinic")
    Bundle.model_validate_json(data)
    entries = json.loads(data)["entry"]
    references = {part.partition('"')[0] for part in data.decode().split('"reference": "')[1:]}
    assert references <= {entry["fullUrl"] for entry in entries}
    return {
        (*codes(resource["code"]), *codes(resource.get("bodySite", {}))): resource
        for resource in (entry["resource"] for entry in entries)
        if "code" in resource
    }


def codes(concept):
    return [coding["code"] for coding in concept.get("coding", [])]


REPORT = ("104212-6", "103592-2")
LEFT_DR, RIGHT_DR = ("71490-7", "1290031003"), ("71491-5", "1290032005")


@pytest.mark.parametrize(
    ("grade", "expected"),
    [
        (0, ["LA18643-9"]),
        (1, ["LA18644-7", "312903003"]),
        (2, ["LA18645-4", "312904009"]),
        (3, ["LA18646-2", "312905005"]),
        (4, ["LA18648-8", "59276001"]),
    ],
)
def test_fhir_codes(store, add_visit, grade, expected):
    visit = add_visit(Patient(id="1", name="王小明", birth_date=date(1961, 4, 23), sex="female"))
    found = resources(sign(store, visit, "Seen", left=Answer(Grade(grade), True)))
    assert codes(found[LEFT_DR]["valueCodeableConcept"]) == expected
    assert codes(found[RIGHT_DR]["valueCodeableConcept"]) == ["LA18643-9"]
    glaucoma = [
        found["glaucoma-screening", site]["valueCodeableConcept"] for _, site in (LEFT_DR, RIGHT_DR)
    ]
    assert list(map(codes, glaucoma)) == [["glaucoma-suspect", "9C60"], ["not-glaucoma-suspect"]]
    assert found[REPORT]["status"] == "final"
    assert resources(visit)[REPORT]["status"] == "preliminary"


def test_eyes_without_a_result(screener):
    result = screener.screen(left=b"junk", unphotographed={Eye.RIGHT: Unphotographed.ABSENT})
    visit, files = record_visit(result, Patient())
    found = resources(visit)
    assert [codes(found[eye]["dataAbsentReason"]) for eye in (LEFT_DR, RIGHT_DR)] == [
        ["unknown"],
        ["not-applicable"],
    ]
    assert not any("valueCodeableConcept" in resource for resource in found.values())
    assert "Screened for" not in text_of(only_page(*record_visit(screener.screen(), Patient())))
    assert "Absent (prosthesis)" in text_of(only_page(visit, files))


def test_the_csv_has_both_answers_and_no_formula(store, add_visit):
    visit = add_visit(Patient(id="=1+1", name='@"Иванова",'))
    signed = sign(store, visit, "-note", right=Answer(Grade.MODERATE, False))
    (row,) = csv.DictReader(io.StringIO(visits_csv([signed]).decode("utf-8-sig")))
    expected = {"patient": "'=1+1", "name": '\'@"Иванова",', "note": "'-note", "outcome": "refer"}
    expected |= {"right_dr_grade": "2", "right_model_dr_grade": "0", "backend": "cpu"}
    assert row.items() >= expected.items()


@pytest.fixture
def exchanged(store, screener):
    """A diseased left eye, given as the right one under a name that says so."""
    draft = Clinic(store, screener).start_visit("1")
    draft.add(Eye.RIGHT, PhotoFile("1_left.jpg", saved(with_spots(retina("left"), 90))))
    visit = draft.save()
    return visit, Clinic(store).files(visit.id)


def test_fhir_has_the_pdfs_reasons_and_warnings(exchanged):
    report, printed = resources(exchanged[0])[REPORT], text_of(only_page(*exchanged))
    for said in (
        "The right eye shows",
        "may show the left",
        "looks like the other eye",
        "name says left",
    ):
        assert said in report["conclusion"]
        assert said in printed
    assert ["dr:right"] in map(codes, report["conclusionCode"])


def test_a_stored_visit_is_worded_when_it_is_shown(exchanged):
    class Shouting(gettext.NullTranslations):
        def info(self):
            return {"language": "xx"}  # it has no names for the months

        def gettext(self, message):
            return re.sub(r"(^|})[^{]*", lambda part: part[0].upper(), message)

        def ngettext(self, singular, plural, count):
            return self.gettext(singular if count == 1 else plural)

    with translated(Shouting()):
        printed = text_of(only_page(*exchanged)).partition("CAMERA:")[0]
    assert "THE RIGHT EYE SHOWS" in printed
    assert "ITS NAME SAYS LEFT EYE" in printed
    grade_names = " ".join(grade.label for grade in Grade).lower()
    assert [word for word in re.findall("[a-z]+", printed) if word not in grade_names] == []


@pytest.mark.parametrize(
    ("conditions", "expected"),
    [(["dr"], ["104212-6"]), (["dr", "oedema"], ["104212-6"]), (["glaucoma"], ["103592-2"])],
)
def test_the_reports_code_says_what_was_screened(screener, conditions, expected):
    visit, _ = record_visit(screener.screen(conditions=conditions), Patient())
    assert resources(visit)[tuple(expected)]["resourceType"] == "DiagnosticReport"


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("Ana María Quill", ("Quill", ["Ana", "María"])),
        ("de la Cruz, Ana", ("de la Cruz", ["Ana"])),
        ("王 小明", ("王", ["小明"])),
        ("Sukarno", ("Sukarno", [])),
    ],
)
def test_a_typed_name_in_parts(name, parts):
    assert names.split(name) == parts


def test_the_pdf_outlines_each_kind_of_lesion_and_gives_the_hint(screener):
    visit, files = with_details(screener, "1")
    assert files[visit.screening.eyes[Eye.LEFT].dr.evidence.lesions].startswith(b"\x89PNG")
    assert visit.screening.eyes[Eye.RIGHT].dr.evidence.lesions is None
    page = only_page(visit, files)
    assert "it looks most like pathological myopia" in text_of(page)
    pixels = np.asarray(page.render(scale=4).to_pil().convert("RGB"), int)
    for kind in Lesion:
        assert (np.abs(pixels - kind.ink).max(axis=2) < 50).sum() > 10
