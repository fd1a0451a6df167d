"""What is running: the backend, the bundle and its model card."""

import re
import shutil

import streamlit as st

from funduscope.locale import _
from funduscope.system.machine import installed_version, processor
from funduscope_ui.kiosk import parts
from funduscope_ui.kiosk.screens.camera_charts import show_camera_charts
from funduscope_ui.kiosk.screens.outbox import show_outbox
from funduscope_ui.kiosk.screens.programme import show_links
from funduscope_ui.kiosk.screens.settings.accounts import show_own_password
from funduscope_ui.kiosk.server import shared_screener, shared_store
from funduscope_ui.kiosk.tab import Tab


def show(tab: Tab) -> None:
    show_own_password(tab)
    show_links(tab)
    show_outbox(tab)
    show_camera_charts(tab)
    screener, store = shared_screener(), shared_store()
    bundle = screener.bundle
    facts = {
        "Funduscope": str(installed_version("funduscope")),
        _("Backend"): _("{backend}, in {precision}, on {processor}").format(
            backend=screener.backend, precision=screener.precision.upper(), processor=processor()
        ),
        _("Records"): _("{folder}, with {free:.1f} GB free").format(
            folder=store.folder, free=shutil.disk_usage(store.folder).free / 1e9
        ),
        _("Bundle"): (
            "{name}" if bundle.manifest.calibrated else _("{name} (uncalibrated)")
        ).format(name=bundle.manifest.name),
        _("Checksum"): bundle.sha256,
    }
    if failure := screener.runner.gpu_failure:
        facts["GPU"] = _(
            "It failed, so the CPU screens until Funduscope is restarted: {cause}"
        ).format(cause=failure)
    elif refusal := screener.runner.gpu_refusal:
        facts["GPU"] = _("Not used: {cause}").format(cause=refusal)
    card = bundle.model_card()
    for task, model in bundle.manifest.tasks.items():
        origin = model.provenance
        label = _("Model: {task}").format(task=task)
        facts[label] = _("{size} px, trained on {data}").format(
            size=model.input_size, data=", ".join(origin.data)
        )
        if card is None:
            figures = (
                f"{name} {value:.3f}"
                for name, value in origin.validation.items()
                if value is not None
            )
            facts[label] += ". " + _("On validation: {figures}").format(
                figures=", ".join(figures) or _("no figures")
            )
    st.subheader(_("Status"), anchor=False)
    cells = (
        cell
        for name, value in facts.items()
        for cell in (parts.tag("b", name), parts.tag("span", value))
    )
    parts.show(*cells, kind="facts")
    if card:
        with st.container(border=True):
            # Its links lead to other pages of the manual, which the kiosk does not serve.
            text = re.sub(r"!?\[([^\]]*)\]\([^)]*\)", r"\1", card)
            st.markdown(re.sub(r"(?m)^#", "###", text))
