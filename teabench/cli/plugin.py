"""`teabench plugin`."""

from typing import Annotated

from typer import Argument, Exit, Typer

import teabench
from teabench.cli import options as o

plugin = Typer(help="Start a plugin, or test one.", no_args_is_help=True)


@plugin.command()
def new(name: Annotated[str, Argument(help="Of the new folder and its model, such as leaf-net.")]) -> None:
    """Write an installable plugin, with a working model and a test, in a new folder here."""
    from teabench.console import say

    folder = teabench.new_plugin(name)
    print(folder)
    say(f"Next: teabench plugin check {folder}, then pip install -e ./{folder}")


@plugin.command()
def check(
    target: Annotated[str, Argument(help="A .py file, a project folder, an installed plugin or a model.")] = ".",
    plugins: o.Plugins = None,
) -> None:
    """Test a plugin's models against the interface, and say what to fix."""
    from teabench.console import printable

    checks = teabench.check_plugin(target, plugins=plugins or ())
    for found in checks:
        advice = f". {found.advice}" if found.advice else ""
        print(printable(f"{'ok  ' if found.passed else 'FAIL'}  {found.subject}: {found.name}{advice}"))
    raise Exit(0 if all(found.passed for found in checks) else 1)
