"""`funduscope serve` and the kiosk among a hospital's real systems."""

import json

import psutil
import pytest

from funduscope import Clinic, Eye, Query
from tests.support.browser import Tab, running_kiosk
from tests.support.hospital import FhirRouter, Orthanc, photograph, storescu, unsettled
from tests.support.programs import FUNDUSCOPE, answers, eventually, free_port, running


def test_from_camera_to_record_through_kills_and_outages(store, tmp_path, command):
    pacs, ehr, port, clinic = (
        Orthanc(tmp_path / "pacs"),
        FhirRouter(tmp_path),
        free_port(),
        Clinic(store),
    )
    log, study = tmp_path / "log", [photograph("left", ill=True), photograph("right")]

    def serving(quiet):
        peers = ["--pacs", pacs.address, "--fhir-server", ehr.url(), "--quiet-seconds", quiet]
        return running(
            [FUNDUSCOPE, "serve", "--dicom-port", port, "--data-dir", store.folder, *peers],
            port,
            log,
        )

    with serving(3600):  # killed between receiving and storing
        assert storescu(tmp_path, port, study).returncode == 0
    assert (len(unsettled(store)), clinic.search(Query()).total) == (2, 0)
    with serving(1):  # and between storing and sending
        eventually(lambda: sum(each.tries > 0 for each in clinic.outbox.state().unsent) == 2)
    listed = command("funduscope", "records", "outbox", "--json", "--data-dir", store.folder)
    assert [each["refused"] for each in json.loads(listed.out)["unsent"]] == [False, False]
    with store.writing() as db:  # as if it had died in the middle of sending
        db.execute("UPDATE outbox SET claimed = strftime('%s'), next_try = strftime('%s') + 290")

    with ehr.running(), serving(1) as service:
        eventually(lambda: len(clinic.outbox.state().unsent) == 1)
        with pacs.running():
            assert storescu(tmp_path, port, study).returncode == 0
            eventually(lambda: not clinic.outbox.state().unsent)
        (visit,) = clinic.visits(Query())
        clinic.sign(visit, {eye: visit.answer(eye) for eye in Eye}, name="Dr Okafor")
        eventually(lambda: [each.tries > 0 for each in clinic.outbox.state().unsent] == [True])
        with pacs.running():
            eventually(lambda: not clinic.outbox.state().unsent)
            assert [each.VerificationFlag for each in pacs.instances("1")] == [
                "UNVERIFIED",
                "VERIFIED",
            ]
        assert [report["status"] for report in ehr.about("1")] == ["final"]
        service.terminate()
        assert service.wait() == 0
    assert (unsettled(store), clinic.search(Query()).total) == ([], 1)
    assert "Traceback" not in log.read_text()


@pytest.mark.parametrize(
    ("options", "cause"),
    [((), "nothing to serve"), (("--pacs", "pacs.local"), "AET@HOST:PORT")],
)
def test_serve_says_what_it_lacks(command, store, options, cause):
    done = command("funduscope", "serve", "--data-dir", store.folder, *options)
    assert (done.status, len(done.err.splitlines())) == (1, 1)
    assert cause in done.err


def test_the_kiosk_joins_the_hospital_only_when_told(chromium, tmp_path, command):
    pacs, port = Orthanc(tmp_path / "pacs"), free_port()
    tab = Tab(chromium.new_page(viewport={"width": 1366, "height": 768}))
    with pacs.running(), running_kiosk(tmp_path / "records") as kiosk:
        study = pacs.book("41").StudyInstanceUID
        tab.page.goto(kiosk.url)
        tab.log_in("ada")
        tab.tap("Try the sample", then="It is not saved")
        tab.tap("Next patient", then="New visit")
        (process,) = (
            p for p in psutil.Process().children() if f"--port={kiosk.port}" in p.cmdline()
        )
        assert {each.laddr.port for each in process.net_connections("inet")} == {kiosk.port}

        def enter(label, text):
            tab.page.get_by_role("textbox", name=label, exact=True).fill(text)

        tab.tap("Settings", then="Clinic name")
        tab.page.get_by_text("Connections").click()
        tab.sees("Receive photographs")
        for address, said in (("NOBODY", "rejected us"), ("ORTHANC", "The PACS answers")):
            enter("PACS", f"{address}@127.0.0.1:{pacs.port}")
            tab.page.locator(".st-key-test-pacs button").click()
            tab.sees(said)
        enter("DICOM port", str(port))
        enter("Worklist", pacs.address)
        enter("FHIR server", f"http://127.0.0.1:{pacs.http}/no-fhir")
        enter("Bearer token", "s3cret-token")
        tab.tap("Save", then="It applies now")
        assert "s3cret-token" not in tab.page.content()
        eventually(lambda: answers("127.0.0.1", port))

        tab.tap("Visit", then="Jörg Müller")
        other = Tab(chromium.new_page())
        other.page.goto(kiosk.url)
        other.log_in("ada")
        tab.tap("Start", then="Cancel visit")
        other.tap("Start", then="Cancel visit")
        assert len(Clinic.as_owner(kiosk.store).visits_under_way()) == 1
        other.page.close()
        tab.tap("Start", then="Cancel visit")
        tags = {"PatientName": "Müller^Jörg", "PatientBirthDate": "", "PatientSex": "M"}
        tags |= {
            "StudyInstanceUID": study,
            "AccessionNumber": "",
            "SpecificCharacterSet": "ISO_IR 100",
        }
        storescu(tmp_path, port, [photograph(eye, "41", **tags) for eye in Eye])
        tab.sees("received-1.dcm", "received-2.dcm")
        tab.tap("Screen and save")
        tab.outcome("No referral")
        (report,) = eventually(lambda: pacs.instances("41"))
        assert (report.StudyInstanceUID, report.AccessionNumber) == (study, "W41")

        storescu(tmp_path, port, [photograph("left", "", ill=True)])
        tab.tap("Next patient", then="It names no patient")
        tab.sees("Nobody is waiting", "needs attention")
        listed = command("funduscope", "records", "inbox", "--data-dir", kiosk.store.folder)
        assert "(no ID): it names no patient" in listed.out
        tab.fill("Whose are they?", "42")
        tab.tap("Screen", then="No patient has the ID 42")
        tab.tap("Yes, screen them", then="to an ophthalmologist")
        tab.tap("Status", then="Refused.")
        tab.sees("it answered 404")
    tab.page.close()
    assert "Traceback" not in kiosk.log.read_text()
