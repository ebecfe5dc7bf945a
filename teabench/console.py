"""Messages for people. They go to standard error, so that standard output holds only data."""

from rich.console import Console

# Markup and emoji codes are off because messages quote users' file and class names.
console = Console(stderr=True, markup=False, emoji=False, highlight=False)


def printable(text: str) -> str:
    """The text without the control characters that a terminal would act on."""
    return "".join(c if c.isprintable() or c.isspace() else "?" for c in text)


def say(message: str, style: str | None = None) -> None:
    console.print(printable(message), style=style, soft_wrap=True)


def warn(message: str) -> None:
    say(message, "yellow")
