"""`funduscope accounts`: for whoever owns the records folder, even with the admin locked out."""

import sys
from typing import Annotated

import typer

from funduscope.clinic.accounts.roles import Role
from funduscope.system.console import DataDirOption, new_app, show
from funduscope_ui.cli.records import open_clinic

app = new_app("Manage who may log in to the kiosk.")

Login = Annotated[str, typer.Argument(help="What they type to log in.")]


def _ask_password() -> str:
    """Never an option, which other users of the machine could see."""
    if not sys.stdin.isatty():
        return sys.stdin.readline().rstrip("\r\n")
    return str(typer.prompt("Password", hide_input=True, confirmation_prompt=True))


@app.command()
def add(
    login: Login,
    role: Annotated[Role, typer.Option(help="The first account must be an admin.")],
    name: Annotated[str, typer.Option(help="The full name, with which a clinician signs.")] = "",
    data_dir: DataDirOption = None,
) -> None:
    """Add an account. It asks for the password, or reads it from a pipe."""
    open_clinic(data_dir, create=True).add_account(login, name, role, _ask_password())
    show(f"Added {login}. The kiosk asks everyone to log in.")


@app.command()
def change(
    login: Login,
    password: Annotated[bool, typer.Option("--password", help="Ask for a new one.")] = False,
    role: Role | None = None,
    active: Annotated[bool | None, typer.Option("--enable/--disable")] = None,
    data_dir: DataDirOption = None,
    name: Annotated[str | None, typer.Option(help="The corrected full name.")] = None,
) -> None:
    """Change an account's password, role or name, or disable it."""
    if not password and role is None and active is None and name is None:
        raise typer.BadParameter("give --password, --role, --name, --enable or --disable")
    open_clinic(data_dir).change_account(
        login, _ask_password() if password else None, role, active, name
    )
    show(f"Changed {login}.")


@app.command("list")
def list_accounts(data_dir: DataDirOption = None) -> None:
    """List the accounts."""
    for account in open_clinic(data_dir).accounts():
        show(
            f"{account.role if account.active else 'disabled':<10} {account.login}  {account.name}"
        )


@app.command()
def token(
    login: Login,
    name: Annotated[str, typer.Option(help="What it is for.")] = "",
    data_dir: DataDirOption = None,
) -> None:
    """Print a new token for the HTTP API, with this account's rights. It is not shown again."""
    print(open_clinic(data_dir).issue_token(login, name))


@app.command()
def tokens(data_dir: DataDirOption = None) -> None:
    """List the tokens."""
    for each in open_clinic(data_dir).list_tokens():
        show(f"{each.id}  {each.issued[:10]}  {each.login}  {each.name}")


@app.command()
def revoke(
    token: Annotated[str, typer.Argument(help="A token's ID, from `accounts tokens`.")],
    data_dir: DataDirOption = None,
) -> None:
    """End a token at once."""
    open_clinic(data_dir).revoke_token(token)
    show(f"Revoked {token}.")
