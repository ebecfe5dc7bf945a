"""The command line: parse, call the API, print."""

import io
import sys

from teabench.cli.commands import app
from teabench.errors import TeabenchError, describe


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # on Windows, redirected output would use the code page
    try:
        app(prog_name="teabench")
    except (TeabenchError, OSError, MemoryError) as error:
        from teabench.console import say

        say(f"Error: {describe(error)}", "red")
        sys.exit(1)
