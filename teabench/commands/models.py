"""`teabench models`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from teabench.extensions.registry import Registry, why_unavailable


def models(*, plugins: Iterable[Path | str] = ()) -> list[dict[str, Any]]:
    """Every registered model, its plugin, and why it is unavailable if it is."""
    registry, listed = Registry(plugins), []
    for model in sorted(registry.models.values(), key=lambda model: model.suite, reverse=True):
        reason = why_unavailable(model)
        facts = {"name": model.name, "suite": model.suite, "plugin": registry.plugin_of(model)}
        listed.append(facts | {"available": reason is None, "reason": reason, "pretraining": model.pretraining})
    return listed
