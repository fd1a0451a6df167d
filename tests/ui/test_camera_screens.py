"""The cameras' commands, and their screens in a real browser."""

import json

from playwright.sync_api import expect

from funduscope import Clinic
from tests.support.cameras import REFERS_ALL, SPECK, add_pictured, add_rows, referred
from tests.support.pictures import retina, saved

NAME = "<b>Van</b> *2*"


def test_from_photographs_to_a_calibration_in_service_and_back(command, store, screened, tmp_path):
    def cameras(*arguments):
        return command("funduscope", "cameras", *arguments, "--data-dir", store.folder)

    assert cameras("list").out.startswith("No camera yet.")
    assert cameras("check").out == "No camera needs attention.\n"
    add_pictured(store, screened, range(8), SPECK)
    checked = cameras("check")
    assert (checked.status, checked.out.count("\n")) == (1, 2)
    assert "New camera: 700x700." in checked.out
    assert "right and down of the centre: (+0.40, -0.30)" in checked.out
    assert cameras("change", "700x700", "--name", NAME, "--turns").out.endswith("its image.\n")
    assert (cameras("cleaned", NAME).status, cameras("check").status) == (0, 0)

    (folder := tmp_path / "export").mkdir()
    (folder / "notes.txt").write_text("no picture")
    assert "no photograph to recognise it by" in cameras("add", "Spare", folder).err
    (folder / "a.jpg").write_bytes(saved(retina(size=64)))
    assert cameras("add", "Spare", folder).out == "Spare: recognised by 64x64. Visits: 0.\n"
    assert "recognised by 700x700, 64x64. Visits: 8" in cameras("merge", "spare", NAME).out

    own = Clinic.as_owner(store).cameras
    own.save_calibration(own.named(NAME), REFERS_ALL, "It refers everybody.", meets_targets=False)
    for arguments, cause in [
        (("use", "Spare", 1), f"Spare: no such camera; these records know {NAME}"),
        (("use", NAME, 1), "missed its targets"),
        (("withdraw", NAME), "no calibration in service"),
        (("add", NAME, folder / "gone.jpg"), "gone.jpg: no such file"),
    ]:
        failed = cameras(*arguments)
        assert (failed.status, failed.err.count("\n"), cause in failed.err) == (1, 1, True)
    assert "for dr: in service; missed" in cameras("use", NAME, 1, "--anyway").out
    listed = json.loads(cameras("list", "--json").out)
    assert (listed["camera"], listed["calibrations"][0]["in_service"]) == (NAME, True)
    assert "for dr: not in service" in cameras("withdraw", NAME).out


def test_a_nurse_cleans_the_lens_and_an_admin_sees_to_the_rest(new_tab, kiosk, screened):
    add_rows(kiosk.store, screened, [None] * 30 + [referred] * 15, first=100)
    add_pictured(kiosk.store, screened, range(8), SPECK)
    cameras = Clinic.as_owner(kiosk.store).cameras
    cameras.save_calibration(cameras.change(cameras.all()[0], "Van"), REFERS_ALL, NAME)
    tab = new_tab("ada")
    tab.sees("A camera needs attention", "Clean the lens of camera Van.")
    expect(tab.page.get_by_alt_text("The specks")).to_be_visible()
    tab.tap_away("I have cleaned it", "Clean the lens")
    tab.tap("Status", then="“Referred on the photographs” was")
    expect(tab.page.locator(".st-key-camera-charts .vega-embed")).to_have_count(2)
    tab.tap_away("Noted", "usual range is")

    tab.tap("Settings")
    tab.choose("View", "Cameras")
    tab.tap("Change", then=NAME)
    tab.fill("Name", "Lorry")
    tab.tap("Put into service", then="Calibration 1 is in service.")
    tab.tap("Change", then="Withdraw")
    cameras.change(cameras.named("Lorry"), upside_down=True)
    tab.fill("Name", "Too late")
    tab.tap("Save", then="has just changed this camera")
    (camera,) = cameras.all()
    assert (camera.name, camera.upside_down, camera.in_service.number) == ("Lorry", True, 1)
