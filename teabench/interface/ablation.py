"""The models of an ablation study, from a base and the steps that are added to it."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from teabench.files import slug
from teabench.interface.model import Model


class Step:
    """One change to a model.

    `label` heads the step's column in the study's table. `options` are keywords for the base's `build`. `fields`
    are fields of the step's `Model`, such as `name`, `title` or `recipe`.
    """

    def __init__(self, label: str, options: Mapping[str, Any] | None = None, **fields: Any) -> None:
        self.label, self.options, self.fields = label, dict(options or {}), fields


def ablation(study: str, base: Model, steps: Iterable[Step]) -> list[Model]:
    """One model for each step, with the changes of that step and of all before it. The last is the proposed one.

    `study` is the title of their table. A step's model is called `<previous name>-<label>`, with the label in lower
    case, unless the step gives a `name`. The base is left as it is and is not in the list, since it may be another
    plugin's.
    """
    models, steps = [], list(steps)
    previous = replace(base, modules=(), citation=None)
    for step in steps:
        fields: dict[str, Any] = {
            "name": f"{previous.name}-{slug(step.label.lower().replace(' ', '-'))}",
            "title": f"{previous.title or previous.name} + {step.label}",
            "build": partial(previous.build, **step.options),
            "extends": previous.name,
            "modules": (*previous.modules, step.label),
            "role": "proposed" if step is steps[-1] else "ablation",
            "study": study,
        }
        previous = replace(previous, **fields | step.fields)
        models.append(previous)
    return models
