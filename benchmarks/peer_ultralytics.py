"""The peer for detectors: the `ultralytics` package's yolov5s from random weights. Prints its AP50 on validation."""

import os
import sys

os.environ |= {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false"}

import torch
from ultralytics import YOLO, settings

if __name__ == "__main__":
    data, epochs, size, project, speed = sys.argv[1:]
    settings.update(sync=False)
    gpu, threads = torch.cuda.is_available(), torch.get_num_threads()
    # Its check of mixed precision downloads weights, so that is skipped; it is used on a GPU regardless.
    sys.modules["ultralytics.engine.trainer"].check_amp = lambda model: gpu
    model = YOLO("yolov5s.yaml")
    options = {}
    if speed == "fast":
        options = {
            "cache": "ram",
            "val": False,
            "plots": False,
            "deterministic": False,
            "channels_last": True,
        }
        model.add_callback("on_train_start", lambda trainer: torch.set_num_threads(threads))
    metrics = model.train(
        data=data, epochs=int(epochs), imgsz=int(size), batch=16, pretrained=False, project=project, **options
    )
    print(metrics.box.map50)
