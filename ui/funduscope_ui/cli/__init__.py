"""The `funduscope` command. Each subcommand imports what it needs only when it runs."""

from funduscope.console import new_app, run
from funduscope_ui.cli import deploy, models, screen

app = new_app("Offline retinal screening from fundus photographs.")
for command in (
    deploy.kiosk,
    screen.screen,
    models.train,
    models.evaluate,
    models.export,
    deploy.build,
    deploy.doctor,
):
    app.command()(command)


def main() -> None:
    run(app)
