from playwright.sync_api import expect

from funduscope import Clinic, Query
from tests.support.pages import words_of
from tests.support.pictures import retina, saved


def test_a_spanish_kiosk_writes_a_french_letter(new_tab, kiosk):
    tab = new_tab("ada")

    def pick(label, option):
        tab.page.get_by_label(label).click()
        tab.page.get_by_role("option", name=option).click()
        tab.settle()

    tab.tap("Settings", then="Clinic name")
    tab.page.get_by_text("Language", exact=True).click()
    tab.sees("no clinician has checked them")
    pick("Language of the kiosk", "Español")
    tab.tap("Save", then="Añadir o corregir un idioma")
    expect(tab.page.get_by_text("Upload", exact=True)).to_be_hidden()
    junk = {"name": "sw.po", "mimeType": "text/plain", "buffer": b"junk"}
    tab.page.locator("input[type=file]").set_input_files(junk)
    tab.sees("sw.po: no es un catálogo")

    tab.tap("Visita", then="Nueva visita")
    tab.fill("ID del paciente", "7")
    tab.tap("Iniciar visita", then="Cancelar visita")
    pick("Idioma de las cartas", "Français")
    tab.upload("left", "a.jpg", saved(retina("left")), then="Se puede evaluar")
    tab.tap("Analizar y guardar")
    tab.outcome("No concluyente")
    assert "examiner vos yeux de nouveau" in words_of(tab.download("Carta al paciente")[1])
    assert "El ojo derecho no tiene fotografía" in words_of(tab.download("PDF para imprimir")[1])
    (visit,) = Clinic.as_owner(kiosk.store).visits(Query())
    assert visit.patient.language == "fr"
