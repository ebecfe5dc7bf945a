"""teabench's own suites and label formats, registered as any plugin's would be."""

from teabench.data.formats import Reader
from teabench.data.readers import coco, cvat, folders, labelme, manifest, voc, yolo
from teabench.extensions.hooks import hookimpl
from teabench.suites import bud, cultivar
from teabench.suites.suite import Suite


@hookimpl
def teabench_suites() -> list[Suite]:
    return [cultivar.SUITE, bud.SUITE]


@hookimpl
def teabench_readers() -> list[Reader]:
    return [
        Reader("manifest", "classification", manifest.read),
        Reader("folders", "classification", folders.read),
        Reader("subfolders", "classification", folders.read_inner),
        Reader("coco", "detection", coco.read, lists_photos=True),
        Reader("cvat", "detection", cvat.read, lists_photos=True),
        Reader("labelme", "detection", labelme.read),
        Reader("voc", "detection", voc.read),
        Reader("yolo", "detection", yolo.read),
    ]
