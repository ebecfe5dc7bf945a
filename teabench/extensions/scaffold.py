"""`teabench plugin new`: a copy of the example plugin under a new name."""

import re
from pathlib import Path

from teabench import files
from teabench.errors import TeabenchError
from teabench.extensions.registry import Registry

_TEMPLATE = ("pyproject.toml", "README.md", "teabench_example.py", "tests/test_example.py")


def new_plugin(name: str, parent: Path | str = ".") -> Path:
    """Write an installable plugin, with a model called `name`, in the new folder `parent/name`."""
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*", name):
        raise TeabenchError(f"'{name}' cannot name a package. Use letters, digits and hyphens, such as leaf-net.")
    folder, short = Path(parent) / name, re.sub(r"^teabench[-_]", "", name).lower()
    identifier, registry = short.replace("-", "_"), Registry(quiet=True)
    if folder.exists():
        raise TeabenchError(f"{folder} exists already. Choose another name.")
    if short in registry.models or f"teabench_{identifier}" in registry.plugins:
        raise TeabenchError(f"A model or plugin is called '{short}' already. Choose another name.")

    def renamed(text: str) -> str:
        return re.sub(r"(_?)example", lambda match: f"_{identifier}" if match[1] else short, text)

    for relative in _TEMPLATE:
        text = (files.bundled("plugins/example") / relative).read_text(encoding="utf-8")
        files.write(folder / renamed(relative), renamed(text))
    return folder
