"""The optional details of a patient, as fields."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import streamlit as st

from funduscope.clinical import Consent
from funduscope.errors import FunduscopeError
from funduscope.locale import _
from funduscope.records.patient import CONSENTS, Patient, Sex, new_patient, parse_birth_date
from funduscope_ui.kiosk import parts
from funduscope_ui.kiosk.languages import patient_language

Fields = tuple[str, str, Sex | None, dict[str, Any]]
"""The name, the birth date, the sex, and the patient's own choices."""


def detail_fields(
    patient: Patient,
    key: str,
    fixed: Patient | None = None,
    typed: Callable[[], None] | None = None,
) -> Fields:
    """What `fixed` has cannot be edited. Outside a form, give `Tab.typed`."""
    fixed = fixed or Patient()
    name, born, sex, language, *consents = st.columns([3, 2, 2, 2, 2, 2])
    with language:
        choices: dict[str, Any] = {"language": patient_language(patient.language, key)}
    labels = _("Consent to screening"), _("Consent to training use")
    answers = {
        _("Not recorded"): None,
        _("They agree"): Consent.GIVEN,
        _("They decline"): Consent.DECLINED,
    }
    for column, field, label in zip(consents, CONSENTS, labels, strict=True):
        now = [*answers.values()].index(getattr(patient, field))
        choices[field] = answers[column.selectbox(label, answers, now, key=f"{field}-{key}")]
    sexes = {_("Not given"): None} | {each.label.title(): each for each in Sex}
    chosen = list(sexes.values()).index(patient.sex)
    return (
        name.text_input(
            _("Name (optional)"),
            patient.name,
            100,
            f"name-{key}",
            autocomplete="off",
            disabled=bool(fixed.name),
            live="600ms",
            on_change=typed,
        ),
        born.text_input(
            _("Birth date"),
            str(patient.birth_date or ""),
            key=f"born-{key}",
            placeholder=_("YYYY-MM-DD"),
            autocomplete="off",
            disabled=bool(fixed.birth_date),
        ),
        sexes[
            sex.selectbox(_("Sex"), list(sexes), chosen, key=f"sex-{key}", disabled=bool(fixed.sex))
        ],
        choices,
    )


def corrected_details(patient: Patient, key: str) -> Patient | None:
    """A form for all of them, and what it holds once it is sent."""
    with st.form(f"correct-{key}", border=False):
        parts.show(_("This applies to all of the patient's visits."), kind="quiet")
        patient_id = st.text_input(_("Patient ID"), patient.id, key=f"id-{key}", autocomplete="off")
        fields = detail_fields(patient, key)
        issuer = patient.issuer
        issuer = issuer and st.text_input(_("The ID's issuer"), issuer, 64, f"issuer-{key}")
        sent = st.form_submit_button(_("Save the details"))
    return entered_patient(patient_id, fields, issuer) if sent else None


def valid_details(kept: Patient, fields: Fields) -> Patient:
    """What was entered, with the birth date that was `kept` if the new one cannot be read."""
    name, _born, sex, choices = fields
    with suppress(FunduscopeError):
        return entered_patient(kept.id, fields, kept.issuer)
    return entered_patient(kept.id, (name, str(kept.birth_date or ""), sex, choices), kept.issuer)


def entered_patient(patient_id: str, fields: Fields, issuer: str = "") -> Patient:
    name, born, sex, choices = fields
    return new_patient(
        id=patient_id,
        name=name,
        birth_date=parse_birth_date(born),
        sex=sex,
        issuer=issuer,
        **choices,
    )
