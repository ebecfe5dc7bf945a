"""teabench's public API, for plugins and scripts.

`__init__.pyi` lists the names. Each is imported on first use, so `import teabench` is instant and does not
import torch.
"""

import sys
from types import FunctionType
from typing import Any

import lazy_loader

__version__ = "0.2.0"

_resolve, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    """A public name. Every function among them checks its arguments."""
    value = _resolve(name)
    if isinstance(value, FunctionType):
        from teabench.arguments import checked

        value = checked(value)
        setattr(sys.modules[value.__module__], value.__name__, value)  # where pickle looks for it
    globals()[name] = value
    return value
