"""Use every part of a Funduscope that knows the condition `sparkle`, keeping what each puts out."""

import json
import sys
from contextlib import redirect_stderr, redirect_stdout, suppress
from pathlib import Path

from streamlit.testing.v1 import AppTest

from funduscope import Answer, Clinic, Eye, Grade, Query, Role, Screener, Store
from funduscope.photo.sample import sample_photo
from funduscope_bench.cli import main as bench
from funduscope_ui.cli import main as funduscope
from funduscope_ui.kiosk import server
from funduscope_ui.kiosk.tab import Tab


def run(line, out="log.txt", err="errors.txt"):
    sys.argv = line.split()
    with (
        Path(out).open("w") as stdout,
        Path(err).open("w") as stderr,
        redirect_stdout(stdout),
        redirect_stderr(stderr),
        suppress(SystemExit),
    ):
        {"funduscope": funduscope, "bench": bench}[sys.argv[0]]()
    print(line, Path(err).read_text(), file=sys.stderr)


eyes = "--left data/0_left.jpg --right data/0_right.jpg"
run(f"funduscope screen {eyes} --json", "without.json")
run("funduscope data data --json", "survey.json")
run("funduscope train recipe.toml --data data --out run")
run("funduscope export run --out bundle")
manifest = json.loads(Path("bundle/manifest.json").read_text())
manifest["models"]["dr"]["findings"]["sparkle"]["threshold"] = 0  # so that every eye is a suspect
Path("bundle/manifest.json").write_text(json.dumps(manifest))
run(f"funduscope screen {eyes} --bundle bundle --json", "result.json")
run(f"funduscope screen {eyes} --bundle bundle --csv screen.csv", "screen.txt")
run(
    "bench accuracy --data data --bundle bundle --json --no-reference --predictions scores.csv",
    "accuracy.json",
)
run(
    "funduscope calibrate --data data --bundle bundle --only sparkle --out site",
    err="calibrate.txt",
)

server._store, server._screener = Store(Path("records")), Screener("bundle")
anybody = Clinic(server._store, server._screener)
for role in (Role.ADMIN, Role.CLINICIAN):
    Clinic.as_owner(server._store).add_account(role, "", role, "correct horse")
clinic = anybody.log_in("clinician", "correct horse")
draft = clinic.start_visit("1")
for eye in Eye:
    draft.add(eye, sample_photo(eye))
visit = draft.save()

page, shown = AppTest.from_file(Path(server.__file__).with_name("page.py"), default_timeout=60), []


def tap(label):
    next(button for button in page.button if button.label == label).click().run()


def look():
    assert not page.exception, page.exception
    shown.extend(str(getattr(element, "proto", "")) for element in page.main)


page.session_state.tab = Tab(anybody.log_in("admin", "correct horse"))
page.run()
tap("Settings")
look()
page.segmented_control[0].set_value("Intervals").run()
look()
page.session_state.tab = Tab(clinic)
page.run()
tap("Review")
tap("View")
look()
Path("kiosk.txt").write_text("\n".join(shown), "utf-8")

answers = {
    e: Answer.of({"dr": Grade.NONE, "glaucoma": False, "sparkle": e is Eye.LEFT}) for e in Eye
}
clinic.sign(visit, answers, "Only the left")
Path("report.pdf").write_bytes(clinic.pdf(visit.id))
Path("fhir.json").write_bytes(clinic.fhir(visit.id))
Path("records.csv").write_bytes(clinic.csv(Query()))
clinic.training_set(Query(), Path("set"))
