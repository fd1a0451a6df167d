"""Names in every script, on the page."""

import random
import re
import subprocess
import sys
from datetime import date
from functools import partial

import pypdfium2.raw as pdfium
import pytest
import typst

from funduscope import Clinic
from funduscope.locale import translated
from funduscope.locale.languages import translations
from funduscope.records.patient import Patient
from funduscope.reports import fonts
from funduscope.reports.letter import patient_letter
from funduscope.reports.pdf import pdf_report
from tests.support.pages import left_to_right, page_of, words_of
from tests.support.visits import copied

NAMES = {
    "Arabic": "محمد بن عبد الله",
    "Hebrew": "שרה כהן",
    "Devanagari": "लक्ष्मी द्विवेदी",
    "Thai": "น้ำผึ้ง ศรีสวัสดิ์",
    "Tamil": "கௌசல்யா",
    "Ethiopic": "ኃይሌ ገብረሥላሴ",
    "CJK": "王小明 김 さ",
}


@pytest.fixture
def letter(screened):
    def write(name="", language="en", id="1", clinic=""):
        visit, _files = copied(screened, Patient(id=id, name=name))
        with translated(translations(language)):
            return patient_letter(visit, clinic)

    return write


@pytest.fixture
def no_blank_glyphs(monkeypatch):
    """PDF/A forbids the glyph that a font shows for a character that it lacks."""
    monkeypatch.setattr(typst, "compile", partial(typst.compile, pdf_standards=["a-2b"]))


@pytest.mark.parametrize(("script", "name"), NAMES.items())
def test_a_name_is_set_in_its_own_script(letter, no_blank_glyphs, script, name):
    pdf = letter(name)
    assert re.search(rf"/BaseFont ?/\w+\+NotoSans{script}".encode(), pdf)
    assert "U+" not in words_of(pdf)


def test_arabic_is_joined(letter):
    def width(name):
        page = page_of(letter(name))
        text = page.get_textpage()
        boxes = [text.get_charbox(i) for i in range(text.count_chars()) if is_seen(text, i)]
        return max(box[2] for box in boxes) - min(box[0] for box in boxes)

    def is_seen(text, index):
        return pdfium.FPDFText_GetUnicode(text, index) == ord("س")

    assert width("سسسس") < 0.85 * width("\u200c".join("سسسس"))


@pytest.mark.parametrize("name", ["שרה", "سعد"])
def test_a_right_to_left_name_moves_nothing_beside_it(screened, name):
    patient = Patient(id="1", name=f"{name} 2", birth_date=date(1961, 4, 23))
    line = left_to_right(pdf_report(*copied(screened, patient)), name[0])
    assert line.replace(",", "") == f"2{name[::-1]}born1961-04-23"


@pytest.mark.parametrize(
    "id", ["12-34 56/Q", "7 8\u202e 9Q", "0a1b2c3d-4e5f-6789-0123-4567890123Q9"]
)
def test_an_id_keeps_its_order_in_an_arabic_letter(letter, id):
    assert left_to_right(letter("", "ar", id), "Q").startswith(re.sub("[ \u202e]", "", id))


def test_a_date_in_figures_keeps_its_order_after_an_arabic_word(letter):
    assert left_to_right(letter("Q عيادة 1961-04-23", "ar"), "Q").count("1961-04-23") == 1


@pytest.mark.parametrize(
    ("name", "printed"), [("Ꮳ", "[U+13E3]"), ("A\ue000", "A[U+E000]"), ("王\u0e49", "王[U+0E49]")]
)
def test_what_no_font_has_is_spelt_out_with_a_warning(letter, name, printed):
    words = words_of(letter(name))
    assert printed in words.replace(" [", "[")
    assert "cannot be printed" in words


def test_no_character_is_lost_unseen(letter, no_blank_glyphs, monkeypatch):
    chance, blocks = random.Random(0), [range(0x3100), range(0x300, 0x370), range(0x20000)]
    for _ in range(15):
        letter("".join(chr(chance.choice(chance.choice(blocks))) for _ in range(50)))
    monkeypatch.setattr(fonts, "printable", lambda text: (text, False))
    with pytest.raises(typst.TypstError):
        letter("Ꮳ")


@pytest.mark.parametrize("text", ['#panic("x")', '#read("main.typ")', "*a* _b_ $c$ \\u{41} @d --"])
def test_text_is_never_markup(letter, text):
    assert words_of(letter(text, clinic=text)).count(text) == 2


def test_another_process_writes_the_same_report(store, add_visit, tmp_path):
    visit = add_visit(Patient(id="1", name=" ".join(NAMES.values())))
    script = "import sys, pathlib, funduscope as f; store = f.Store(pathlib.Path(sys.argv[1]))\n"
    script += "sys.stdout.buffer.write(f.Clinic(store).pdf(sys.argv[2]))"
    done = subprocess.run(
        [sys.executable, "-c", script, store.folder, visit.id], capture_output=True
    )
    assert done.stdout == Clinic(store).pdf(visit.id)
