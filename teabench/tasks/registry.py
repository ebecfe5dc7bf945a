"""The tasks, by name."""

from typing import Annotated

from pydantic import Field

from teabench.schema import TaskName
from teabench.tasks.classification.outcomes import ClassificationOutcomes
from teabench.tasks.classification.task import Classification
from teabench.tasks.detection.outcomes import DetectionOutcomes
from teabench.tasks.detection.task import Detection
from teabench.tasks.task import Task

TASKS: dict[TaskName, Task] = {task.name: task for task in (Classification(), Detection())}
AnyOutcomes = Annotated[ClassificationOutcomes | DetectionOutcomes, Field(discriminator="task")]
