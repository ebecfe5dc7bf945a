"""Ultralytics' own `yolo` command as a benchmark's peer: offline, and with all the threads that teabench would use.

python -m teabench_ultralytics.peer detect train model=yolo11n.yaml data=data.yaml
"""

import os
import sys

import torch


def main() -> None:
    threads = torch.get_num_threads()
    os.environ |= {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false"}
    from ultralytics.cfg import entrypoint
    from ultralytics.data import utils as data_utils
    from ultralytics.engine import trainer
    from ultralytics.utils import torch_utils

    torch_utils.NUM_THREADS = threads  # by itself it leaves a core idle
    # These checks would download weights and a font. A GPU gets mixed precision regardless.
    trainer.check_amp = lambda model: next(model.parameters()).is_cuda
    data_utils.check_font = lambda font: None
    sys.argv[0] = "yolo"
    entrypoint()


if __name__ == "__main__":
    main()
