"""The shipped catalogues, and a clinic's own."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from funduscope import Answer, Clinic, Grade, Store
from funduscope.clinic.accounts.roles import Role
from funduscope.errors import AccessError, FunduscopeError
from funduscope.locale import ENGLISH, _, long_date, ngettext, set_default, translated
from funduscope.locale.catalogue import CatalogueError, key_of, parse
from funduscope.locale.extraction import messages_in
from funduscope.locale.languages import IN_LETTER, SHIPPED, WHOLE, available, translations
from funduscope.records.patient import Patient
from funduscope.reports import dicom
from tests.support.pages import words_of
from tests.support.pictures import retina, saved
from tests.support.visits import sign

ROOT = Path(__file__).parents[3]


@pytest.fixture(autouse=True)
def english_afterwards():
    yield
    set_default(ENGLISH)


def po(translation, message="Go by {day}.", header=""):
    lines = ['msgid ""', f'msgstr "{header}"', ""]
    lines += [
        f"msgid {json.dumps(message)}",
        f"msgstr {json.dumps(translation, ensure_ascii=False)}",
    ]
    return "\n".join(lines).encode()


def test_every_message_is_translated_with_its_placeholders():
    """`make languages` brings the catalogues up to date."""
    messages = [entry for entry in messages_in([ROOT / "runtime", ROOT / "ui"]) if entry.id]
    letter = {key_of(entry) for entry in messages if IN_LETTER in entry.auto_comments}
    assert {"Go by {day}.", "Eye damage from diabetes"} <= letter
    for code in ("es", "ar", "hi", "zh", "fr", "pt"):
        catalogue = parse(code, (SHIPPED / f"{code}.po").read_bytes())
        wanted = set(map(key_of, messages)) if code == WHOLE else letter
        assert catalogue.faults == ()
        assert wanted ^ set(catalogue.forms) == set(), code
    assert [each.code for each in available() if each.for_kiosk] == ["en", "es"]
    assert not any(each.missing_in_letter for each in available())


@pytest.mark.parametrize(
    "changed", ["Vaya.", "{dia}", "{day} {x}", "{day", "{}", "{day:d}", "{day.year}", "{day!z}"]
)
def test_a_changed_placeholder_is_left_out(changed):
    catalogue = parse("es.po", po(changed))
    assert catalogue.forms == {}
    assert catalogue.faults == (
        'es.po, line 4: the placeholders differ from those of "Go by {day}."',
    )


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["{day}", "{", "}", "day", ":", "!", "0", "%s", " "])).map("".join))
def test_no_translation_fails_or_drops_the_date(translation):
    (used,) = parse("es.po", po(translation)).forms.get("Go by {day}.", ("{day}",))
    assert "DATE" in used.format(day="DATE")


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.data())
def test_a_damaged_file_is_read_or_refused_in_one_line(data):
    whole = po("a {day}", header=r"Language: es\nPlural-Forms: nplurals=2; plural=(n != 1);\n")
    whole += b'\n\n#, fuzzy\nmsgctxt "c"\nmsgid "a"\nmsgid_plural "b"\nmsgstr[0] "c"\nmsgstr[1] "d"'
    start = data.draw(st.integers(0, len(whole)))
    patch = data.draw(st.sampled_from([b"", b"\n", b'"', b"9", b"[", b"\xff", b";", b"#~ ", b"/0"]))
    try:
        parse("es.po", whole[:start] + patch + whole[start + data.draw(st.integers(0, 30)) :])
    except CatalogueError as error:
        line = str(error)
    else:
        return
    assert line.startswith("es.po: ")
    assert "\n" not in line


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("sw.po", b"", "no messages"),
        ("sw.po", b"name,text\n1,2", "see line 1"),
        ("sw.po", po("é {day}").decode().encode("utf-16"), "UTF-8"),
        ("sw.po", po("{day}", header="Plural-Forms: nplurals=2; plural=n/0;"), "Plural-Forms"),
        ("sw.po", po("Nenda."), "line 4: the placeholders differ"),
        ("Swahili.po", po("{day}"), "as in sw.po"),
    ],
)
def test_a_bad_file_is_refused(store, name, data, cause):
    with pytest.raises(FunduscopeError, match=f"^{name}.*{cause}"):
        Clinic(store).languages.add(name, data)
    assert not any(each.own for each in Clinic(store).languages.available())


def test_a_clinic_adds_a_language_and_keeps_it(store, add_visit, tmp_path):
    clinic, visit = Clinic(store), sign(store, add_visit(), "Seen", left=Answer(Grade.MODERATE))
    blank = b'msgid "Go by {day}."\nmsgstr ""'
    filled = clinic.languages.template("sw").replace(blank, blank[:-1] + b'Nenda kufikia {day}."')
    assert clinic.languages.add("SW.po", b"\xef\xbb\xbf" + filled.replace(b"\n", b"\r\n")) == "sw"
    (own,) = (each for each in clinic.languages.available() if each.own)
    assert (own.name, own.for_kiosk) == ("Swahili · Kiswahili", False)
    assert own.missing_in_letter > 50
    clinic.back_up(tmp_path / "backup.zip")
    assert Clinic.restore(tmp_path / "backup.zip", tmp_path / "new") == []
    with translated(translations("sw", tmp_path / "new" / "languages")):
        said = f"Nenda kufikia {long_date(visit.deadline)}."
    assert said in words_of(Clinic(Store(tmp_path / "new")).letter(visit.id, "sw"))
    clinic.languages.remove("sw")
    assert "sw" not in [each.code for each in clinic.languages.available()]


def test_a_message_given_the_wrong_number_of_forms_does_no_harm(store):
    plural = b'msgid "Go by {day}."\nmsgid_plural "Go."\nmsgstr[0] "Vaya."\nmsgstr[1] "Vaya."'
    assert parse("es.po", plural).forms == {}
    languages = Clinic(store).languages
    languages.add("es.po", po("{count} luna", "{count} month"))
    assert b'msgstr[1] "{count} meses"' in languages.template("es")


def test_only_an_admin_changes_catalogues(store):
    owner = Clinic.as_owner(store)
    owner.add_account("admin", "Admin", Role.ADMIN, "correct horse")
    owner.add_account("nurse", "Nurse", Role.OPERATOR, "correct horse")
    languages = Clinic(store).log_in("nurse", "correct horse").languages
    for change in (lambda: languages.add("sw.po", po("{day}")), lambda: languages.remove("sw")):
        with pytest.raises(AccessError):
            change()


def test_a_faulty_file_in_the_folder_loses_no_deadline(store, add_visit):
    clinic, visit = Clinic(store), sign(store, add_visit(), "Seen", left=Answer(Grade.MODERATE))
    folder = store.folder / "languages"
    folder.mkdir()
    (folder / "es.po").write_bytes(po("Vaya.") + b"\n" + po("Lo hallado", "What we found")[20:])
    (folder / "sw.po").write_bytes(b"\xff")
    words = words_of(clinic.letter(visit.id, "es"))
    assert "Lo hallado" in words
    assert f"Vaya a más tardar el {visit.deadline.day} de" in words
    with pytest.raises(FunduscopeError, match=r"sw\.po: not a catalogue"):
        clinic.letter(visit.id, "sw")
    clinic.change_settings(language="sw")
    assert "Retinal screening report" in words_of(clinic.pdf(visit.id))
    assert len(clinic.languages.faults()) == 2


def test_every_thread_follows_the_clinic(store, add_visit):
    clinic, visit = Clinic(store), add_visit(Patient(id="1", sex="female"))
    before = dicom.report(visit, b"%PDF").SOPInstanceUID
    clinic.change_settings(language="es")
    assert "Sin derivación" in words_of(clinic.pdf(visit.id))
    assert _("Right eye") == "Right eye"
    clinic.languages.adopt()
    with ThreadPoolExecutor() as pool:
        assert (
            pool.submit(ngettext, "{count} month", "{count} months", 2).result() == "{count} meses"
        )
    assert dicom.report(visit, b"%PDF").SOPInstanceUID == before


def test_the_commands(command, store, add_visit, tmp_path):
    (tmp_path / "left.jpg").write_bytes(saved(retina("left")))
    screen = ("funduscope", "screen", "--left", tmp_path / "left.jpg", "--json")
    spanish = json.loads(command(*screen, "--language", "es", "--pdf", tmp_path / "r.pdf").out)
    assert (spanish["outcome"], spanish["reasons"][0]["eye"]) == ("inconclusive", "right")
    assert "El ojo derecho no tiene fotografía" in spanish["advice"]
    assert "El ojo derecho no tiene" in words_of((tmp_path / "r.pdf").read_bytes())
    (tmp_path / "sw.po").write_bytes(po("Nenda."))
    for language in (tmp_path / "sw.po", "ar", "xx"):
        refused = command(*screen, "--language", language)
        assert (refused.status, refused.out, refused.err.count("\n")) == (1, "", 1)
    letter = ("funduscope", "records", "letter", add_visit().id, tmp_path / "l.pdf")
    assert command(*letter, "--language", "fr", "--data-dir", store.folder).status == 0
    assert "Œil droit" in words_of((tmp_path / "l.pdf").read_bytes())
