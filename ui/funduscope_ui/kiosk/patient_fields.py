"""The optional details of a patient, as fields."""

import streamlit as st

from funduscope.locale import _
from funduscope.records.patient import Patient, Sex, new_patient, parse_birth_date


def detail_fields(
    patient: Patient, key: str, fixed: Patient | None = None
) -> tuple[str, str, Sex | None]:
    """What `fixed` has cannot be edited."""
    fixed = fixed or Patient()
    name, born, sex = st.columns([2, 1, 1])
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
        ),
        born.text_input(
            _("Birth date"),
            str(patient.birth_date or ""),
            key=f"born-{key}",
            placeholder="YYYY-MM-DD",
            autocomplete="off",
            disabled=bool(fixed.birth_date),
        ),
        sexes[
            sex.selectbox(_("Sex"), list(sexes), chosen, key=f"sex-{key}", disabled=bool(fixed.sex))
        ],
    )


def entered_patient(
    patient_id: str, fields: tuple[str, str, Sex | None], issuer: str = ""
) -> Patient:
    name, born, sex = fields
    return new_patient(
        id=patient_id, name=name, birth_date=parse_birth_date(born), sex=sex, issuer=issuer
    )
