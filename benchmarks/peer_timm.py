"""The peer for classifiers: timm's own dataset, loader, optimiser and schedule, in its training script's loop.

Trains on FOLDER/train, validates on FOLDER/val after each epoch, and prints the accuracy of the best
epoch on FOLDER/test. The optimiser and rate are teabench's, so that both learn at the same pace.
"""

import argparse
import copy

import timm
import torch
from timm.data import create_dataset, create_loader, resolve_data_config
from timm.loss import LabelSmoothingCrossEntropy
from timm.optim import create_optimizer_v2
from timm.scheduler import create_scheduler_v2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("model")
    parser.add_argument("rate", type=float)
    parser.add_argument("epochs", type=int)
    parser.add_argument("--image-size", type=int, default=224)
    parser.add_argument("--channels-last", action="store_true")
    parser.add_argument("--amp", action="store_true", help="bfloat16")
    parser.add_argument("--no-pretrained", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    torch.manual_seed(args.seed)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    torch.backends.cudnn.benchmark = True
    layout = torch.channels_last if args.channels_last else torch.contiguous_format
    sets = {part: create_dataset("", f"{args.folder}/{part}", search_split=False) for part in ("train", "val", "test")}
    classes = len(sets["train"].reader.class_to_idx)
    options = {"img_size": args.image_size} if timm.models.get_pretrained_cfg(args.model).fixed_input_size else {}
    model = timm.create_model(args.model, not args.no_pretrained, num_classes=classes, **options)
    model.to(device, memory_format=layout)
    config = resolve_data_config({"img_size": args.image_size}, model=model)
    loaders = {
        part: create_loader(images, batch_size=16, is_training=part == "train", num_workers=4, device=device, **config)
        for part, images in sets.items()
    }
    optimiser = create_optimizer_v2(model, "adamw", args.rate, weight_decay=0.01)
    schedule, _ = create_scheduler_v2(optimiser, "cosine", args.epochs, warmup_epochs=1)
    criterion, autocast = LabelSmoothingCrossEntropy(), torch.autocast(device.type, torch.bfloat16, args.amp)

    @torch.no_grad()
    def accuracy(part: str) -> float:
        model.eval()
        with autocast:
            hits = [model(x.contiguous(memory_format=layout)).argmax(1) == y for x, y in loaders[part]]
        return torch.cat(hits).float().mean().item()

    best = -1.0, {}
    for epoch in range(args.epochs):
        model.train()
        for images, labels in loaders["train"]:
            with autocast:
                loss = criterion(model(images.contiguous(memory_format=layout)), labels)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        schedule.step(epoch + 1)
        if (score := accuracy("val")) > best[0]:
            best = score, copy.deepcopy(model.state_dict())
    model.load_state_dict(best[1])
    print(accuracy("test"))


if __name__ == "__main__":
    main()
