"""The commands that keep secrets."""

from __future__ import annotations

import os
import sys
from typing import Annotated

import typer

from estimators.cli.options import ALL_WORDS, open_workspace
from estimators.cli.output import AsJson, print_json
from estimators.errors import ConfigurationError

app = typer.Typer(help="Keep tokens and passwords for jobs, outside the workspace.", no_args_is_help=True)
Name = Annotated[str, typer.Argument(metavar="NAME", help="The secret's name, such as HF_TOKEN.")]


@app.command("set", context_settings=ALL_WORDS)
def set_secret(context: typer.Context, name: Name) -> None:
    """Keep a secret. Its value is asked for, or read from standard input."""
    from estimators.store.secret_names import secret_name

    if context.args or "=" in name:
        raise ConfigurationError(
            "A value on the command line shows in the shell's history and in lists of processes.",
            "Give the name alone, and type the value when asked or pipe it in.",
        )
    secret_name(name)
    if sys.stdin.isatty():
        value = typer.prompt(f"The value of {name}", hide_input=True, err=True)
    else:
        value = os.fsdecode(sys.stdin.buffer.read()).removeprefix("\ufeff")
        line = value.rstrip("\r\n")
        value = value if "\n" in line else line  # A key file needs its last line break, and a token must not have one.
    open_workspace().get_default_keyvault().set_secret(name, value)
    print(f"Kept {name}.")


@app.command("list")
def list_secrets(as_json: AsJson = False) -> None:
    """List the secrets' names. No command prints a value."""
    found = open_workspace().get_default_keyvault().list_secrets()
    if as_json:
        print_json(found)
    else:
        print("\n".join(each["name"] for each in found) or "No secrets. Keep one with: estimators secret set NAME")


@app.command()
def remove(name: Name) -> None:
    """Forget a secret. A run that was already submitted has it until its end."""
    open_workspace().get_default_keyvault().delete_secret(name)
    print(f"Removed {name}.")
