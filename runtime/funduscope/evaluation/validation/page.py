"""A validation as one page that needs no other file, for a board to read, print and sign."""

import base64
from importlib.metadata import version
from importlib.resources import files

import jinja2

from funduscope.clinical import DISCLAIMER, Outcome
from funduscope.conditions import Condition
from funduscope.evaluation.validation import words
from funduscope.evaluation.validation.verdicts import Validation, Verdict


def validation_page(validation: Validation) -> bytes:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    environment.filters["whole"] = lambda count: f"{count:,.0f}"
    template = files(__package__).joinpath("page.html").read_text("utf-8")
    cohort = validation.cohort
    screened = {condition for patient in cohort.patients for condition in patient.model}
    page = environment.from_string(template).render(
        validation=validation,
        cohort=cohort,
        screened=[condition for condition in Condition if condition in screened],
        unchecked=[condition for condition in Condition if condition not in cohort.conditions],
        words=words,
        Outcome=Outcome,
        Verdict=Verdict,
        disclaimer=DISCLAIMER,
        version=version("funduscope"),
    )
    return page.encode(errors="replace")
