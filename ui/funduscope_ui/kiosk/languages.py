"""Choosing the clinic's language and a patient's, and supplying a catalogue."""

import json

import streamlit as st

from funduscope.locale import _, current_language, ngettext
from funduscope.locale.conventions import language_name
from funduscope.locale.languages import Language
from funduscope_ui.kiosk import browser, parts
from funduscope_ui.kiosk.tab import Tab, this_tab

_MOST_FAULTS = 5
_UPLOAD = '[data-testid="stFileUploaderDropzone"] [data-testid="stBaseButton-secondary"]'


def speak(tab: Tab) -> None:
    """Before anything is worded. Fragments and downloads, on other threads, then follow."""
    tab.clinic.languages.adopt()
    code = current_language().replace("_", "-")
    script = f"document.documentElement.lang = {json.dumps(code)}"
    st.html(f"<script>{script}</script>", unsafe_allow_javascript=True)
    if code != "en":  # Streamlit has no setting for its uploader's own word
        word = "".join(f"\\{ord(character):06x}" for character in _("Choose a file"))
        rules = f"{_UPLOAD} > * {{ display: none }} {_UPLOAD}::after {{ content: '{word}' }}"
        st.html(f"<style>{rules}</style>")


def patient_language(current: str, key: str) -> str:
    """A field for the language of a patient's letters. Empty stands for the clinic's."""
    codes = [each.code for each in this_tab().clinic.languages.available()]
    names = {_("The clinic's"): ""} | _by_name([*codes, *filter(None, [current])])
    chosen = list(names.values()).index(current)
    return names[st.selectbox(_("Language of letters"), list(names), chosen, key=f"language-{key}")]


def _by_name(codes: list[str]) -> dict[str, str]:
    return {language_name(code, current_language()): code for code in codes}


def show_languages(tab: Tab) -> None:
    """A view of Settings."""
    languages = tab.clinic.languages.available()
    for fault in tab.clinic.languages.faults()[:_MOST_FAULTS]:
        parts.notice(fault, "caution")
    with st.container(width=720):
        _choose(tab, languages)
        for language in languages:
            _show_language(tab, language)
        _supply(tab)


def _choose(tab: Tab, languages: list[Language]) -> None:
    seen = tab.seen("settings", tab.clinic.settings())
    current = seen.language or "en"
    names = _by_name([*(each.code for each in languages if each.for_kiosk), current])
    with st.form(tab.key("settings")):
        label = _("Language of the kiosk and the report")
        chosen = st.selectbox(label, list(names), list(names.values()).index(current))
        note = _(
            "The translations were made by a language model, and no clinician has checked them. "
            "Have one who knows the language read a letter before you hand it to patients."
        )
        parts.notice(note, "caution")
        if st.form_submit_button(_("Save"), type="primary", width=170):
            with parts.errors_kept(tab):
                tab.clinic.change_settings(seen, language=names[chosen])
                tab.clinic.languages.adopt()
                tab.notices.append(("done", _("Saved.")))
            del tab.held["settings"]
            st.rerun()


def _show_language(tab: Tab, language: Language) -> None:
    state = [_("Kiosk, report and letter.") if language.for_kiosk else _("Letter only.")]
    if missing := language.missing_in_letter + language.for_kiosk * language.missing_elsewhere:
        line = ngettext(
            "{count} message stays in English.", "{count} messages stay in English.", missing
        )
        state.append(line.format(count=missing))
    with parts.row():
        parts.show(parts.tag("b", language.name), parts.tag("div", " ".join(state), kind="quiet"))
        if language.own and st.button(_("Remove your file"), key=f"remove-{language.code}"):
            with parts.errors_kept(tab):
                tab.clinic.languages.remove(language.code)
            st.rerun()


def _supply(tab: Tab) -> None:
    parts.show(_("Add or correct a language"), kind="title")
    label = _("Its code, as in sw or pt_BR")
    if code := st.text_input(label, key="template-code", autocomplete="off", max_chars=12).strip():
        with parts.errors_shown():
            data = tab.clinic.languages.template(code)
            browser.download_button(
                _("File to translate"), lambda: data, f"{code}.po", "text/x-gettext-translation"
            )
    if file := st.file_uploader(_("Translated file (.po)"), key=tab.key("catalogue")):
        with parts.errors_kept(tab):
            tab.clinic.languages.add(file.name, file.getvalue())
            tab.notices.append(("done", _("Saved.")))
        tab.rounds["catalogue"] += 1
        st.rerun()
