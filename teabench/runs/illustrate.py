"""Pictures of what a model saw: Grad-CAM for each class, or detections for each slice of the test set."""

import numpy as np
from PIL import Image

from teabench.data.dataset import Dataset
from teabench.data.records import Record
from teabench.display.pictures import draw_outcomes, jpeg, with_heat
from teabench.metrics.scoring import truth_of
from teabench.suites.bud import COUNT_BANDS, count_band
from teabench.training.job import Job, Trained

_SIDE = {"classification": 224, "detection": 384}


def _picture(job: Job, record: Record) -> Image.Image:
    pixels = job.pack.read([record.digest])[0]
    width, height = job.pack.resize.content(record.width, record.height)
    scale = _SIDE[job.task] / max(record.width, record.height)
    size = max(1, round(scale * record.width)), max(1, round(scale * record.height))
    return Image.fromarray(pixels[:height, :width]).resize(size, Image.Resampling.BICUBIC)


def _one_of_each_slice(dataset: Dataset) -> dict[str, int]:
    """Captions and test images. They are chosen without looking at predictions, so all models get the same."""
    test = dataset.part("test")
    bands = [count_band(len(record.objects)) for record in test]
    chosen = {f"{band} objects": bands.index(band) for band in COUNT_BANDS if band in bands}
    for column in dataset.slices:
        for value in sorted({record.tags[column] for record in test if column in record.tags}):
            fitting = [number for number, record in enumerate(test) if record.tags.get(column) == value]
            chosen[f"{column}: {value}"] = min(fitting, key=lambda number: number in chosen.values())
    return chosen


def illustrations(dataset: Dataset, job: Job, trained: Trained) -> list[tuple[str, bytes]]:
    """Captions and JPEG files."""
    test, pictures = dataset.part("test"), []
    for number, heat in zip(job.illustrate, trained.heatmaps, strict=False):
        record, guess = test[number], job.classes[np.argmax(trained.predictions[number])]
        caption = guess if guess == record.label else f"{record.label}, taken for {guess}"
        pictures.append((caption, jpeg(with_heat(_picture(job, record), heat))))
    for caption, number in _one_of_each_slice(dataset).items() if job.task == "detection" else ():
        record, found = test[number], trained.predictions[number]
        picture = _picture(job, record)
        scale = picture.width / record.width
        draw_outcomes(picture, found, truth_of(record, job.classes), scale, trained.threshold or 0)
        pictures.append((caption, jpeg(picture)))
    return pictures
