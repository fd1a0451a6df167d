"""The part of `funduscope calibrate --camera` that deals with the records."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from funduscope.bundle import SHIPPED, Bundle
from funduscope.datasets.chosen import Chosen
from funduscope.evaluation.thresholds.refitting import Tuning
from funduscope.evaluation.thresholds.site import photographs_in
from funduscope.store.layout import default_folder
from funduscope_ui.cli.cameras.rows import taken_with
from funduscope_ui.cli.records import open_clinic


class CameraToTune:
    """Making one checks that these photographs can be that camera's. Only `save` changes it."""

    def __init__(self, name: str, data_dir: Path | None, bundle: Bundle, chosen: Chosen) -> None:
        # A site may calibrate before its first visit.
        self._cameras = open_clinic(data_dir, create=True).cameras.under(bundle)
        self._folder = data_dir or default_folder()
        self._name, self._flags = name, ["--data-dir", str(data_dir)] if data_dir else []
        self._flags += [] if bundle.folder == SHIPPED else ["--bundle", str(bundle.folder)]
        self.chosen = taken_with(chosen, name, self._cameras, new=True)
        self._files = [row.path for row in self.chosen.rows]
        camera = self._cameras.enrol(name, self._files, dry_run=True)
        self.in_force, self.turned = self._cameras.calibrations_in_force(camera), camera.upside_down

    def save(self, tunings: Sequence[Tuning]) -> list[str]:
        """Returns what to tell the user."""
        camera = self._cameras.enrol(self._name, self._files)
        sound = all(tuning.is_sound for tuning in tunings)
        saved = self._cameras.save_calibration(
            camera,
            {tuning.condition: tuning.new for tuning in tunings},
            " ".join(tuning.summary for tuning in tunings),
            sound,
            photographs_in(tunings),
        )
        name, number = camera.label, str(saved.number)
        check = ["validate", "--data", "OTHERS", "--camera", name, "--calibration", number]
        use = ["cameras", "use", name, number, *["--anyway"] * (not sound)]
        return [
            f"Saved calibration {number} of {name} in {self._folder}.",
            f"That camera is recognised by: {', '.join(camera.signatures)}.",
            "It is not in service yet. Check it on other patients, and then put it into service:",
            *(f"  {shlex.join(['funduscope', *words, *self._flags])}" for words in (check, use)),
        ]
