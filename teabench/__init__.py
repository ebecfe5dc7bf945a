"""teabench's public API, for plugins and scripts.

Each name is imported on first use, so `import teabench` is instant and does not import torch.
`__init__.pyi` lists the same names for type checkers.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "data.cache.place": "clear_cache list_cache",
    "data.folder": "Folder",
    "data.formats": "Reader",
    "data.notes": "Notes",
    "data.records": "Box Entry",
    "errors": "TeabenchError",
    "commands.export": "export",
    "commands.predict": "predict",
    "interface.model": "Model Recipe Setup",
    "interface.networks": "DenseDetector Detections Detector Limits Normalized Targets",
    "interface.pretrained": "timm_network timm_weights",
    "metrics.classification": "scores_from_counts",
    "metrics.outcomes": "ClassificationOutcomes DetectionOutcomes Metric",
    "extensions.hooks": "hookimpl",
    "commands.models": "models",
    "extensions.scaffold": "new_plugin",
    "protocol": "Protocol",
    "commands.leaderboard": "leaderboard",
    "commands.publish": "publish",
    "results.row": "Row",
    "commands.data": "check_data list_data",
    "commands.check_plugin": "check_plugin",
    "commands.time": "time",
    "commands.run": "run",
    "commands.score": "score",
    "suites.cultivar": "class_table",
    "suites.suite": "Claim Paper Suite",
    "display.table": "Table",
}
_MODULES = {name: module for module, names in _HOMES.items() for name in names.split()}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'teabench' has no attribute '{name}'")
    return getattr(import_module(f"teabench.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted([*globals(), *_MODULES])
