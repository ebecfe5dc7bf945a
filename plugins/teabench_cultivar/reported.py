"""What Zhu et al. report. Only their counts are kept; every percentage is computed from those."""

from typing import Any

import teabench

CITATION = "Zhu, Yu, Zheng, Su and Chen, Agronomy 12(8), 1846, 2022, doi:10.3390/agronomy12081846"
CULTIVARS = ("Ganshi 83-4", "Changlin 53", "Changlin 3", "Ganshi 84-8", "Gan 447")

# TP, TN, FP and FN for each cultivar, from Tables 1 to 3.
# fmt: off
COUNTS = {
    "InceptionV3": [
        (103, 731, 23, 71), (96, 738, 31, 63), (152, 763, 7, 6), (113, 696, 62, 57), (249, 569, 92, 18),
    ],
    "VGG16": [
        (85, 747, 7, 89), (101, 759, 10, 58), (155, 755, 15, 3), (151, 647, 111, 19), (232, 600, 61, 35),
    ],
    "ResNet50": [
        (119, 738, 16, 55), (98, 763, 6, 61), (155, 764, 6, 3), (150, 688, 70, 20), (257, 610, 51, 10),
    ],
    "EfficientNet-B0": [
        (133, 743, 11, 41), (132, 753, 16, 27), (158, 759, 11, 0), (151, 707, 51, 19), (231, 627, 34, 36),
    ],
    "EfficientNet-CBAM": [
        (136, 750, 4, 38), (126, 765, 4, 33), (158, 762, 8, 0), (144, 732, 26, 26), (256, 595, 66, 11),
    ],
    "Bilinear EfficientNet": [
        (138, 745, 9, 36), (136, 751, 18, 23), (158, 765, 5, 0), (153, 728, 30, 17), (240, 620, 41, 27),
    ],
    "BA-EfficientNet": [
        (148, 749, 5, 26), (139, 758, 11, 20), (158, 767, 3, 0), (147, 742, 16, 23), (258, 618, 43, 9),
    ],
}
# fmt: on
_TITLES = {title.lower().replace(" ", "-"): title for title in COUNTS} | {"inception-v3": "InceptionV3"}


def _scores(model: str) -> dict[str, Any]:
    return teabench.scores_from_counts(dict(zip(CULTIVARS, COUNTS[model], strict=True)))


def _table(number: int, subject: str, models: list[str]) -> teabench.Table:
    scores = {model: _scores(model) for model in models}
    return teabench.class_table(f"Reported Table {number}: {subject}", scores, single=number == 1)


def _tables() -> list[teabench.Table]:
    names = list(COUNTS)
    return [
        _table(1, "BA-EfficientNet", names[-1:]),
        _table(2, "comparison", names[:3] + names[-1:]),
        _table(3, "ablation", names[3:]),
    ]


def _claim(text: str, model: str, over: str) -> teabench.Claim:
    """With the gain in overall accuracy that the published counts give."""
    ours, theirs = (_scores(_TITLES[name])["oa"] for name in (model, over))
    return teabench.Claim(text, model, over, gain=ours - theirs)


PAPER = teabench.Paper(
    "BA-EfficientNet",
    "cultivar",
    CITATION,
    "One run of each model on 928 test photos of the authors' private oil tea set. Percentages are computed "
    "from the published counts; three F1 values differ by 0.01 from the printed ones.",
    _tables,
    [
        _claim("BA-EfficientNet beats the baselines", "ba-efficientnet", "inception-v3"),
        _claim("BA-EfficientNet beats the baselines", "ba-efficientnet", "vgg16"),
        _claim("BA-EfficientNet beats the baselines", "ba-efficientnet", "resnet50"),
        _claim("CBAM helps", "efficientnet-cbam", "efficientnet-b0"),
        _claim("CBAM helps", "ba-efficientnet", "bilinear-efficientnet"),
        _claim("Bilinear pooling helps", "bilinear-efficientnet", "efficientnet-b0"),
        _claim("Bilinear pooling helps", "ba-efficientnet", "efficientnet-cbam"),
    ],
    datasets=("oil-tea", "grapevine-leaves", "demo-cultivar"),
    bibtex={
        "author": "Zhu and Yu and Zheng and Su and Chen",
        "title": "Bilinear Attention Network for Image-Based Fine-Grained Recognition of Oil Tea "
        "(Camellia oleifera Abel.) Cultivars",
        "journal": "Agronomy",
        "volume": "12",
        "number": "8",
        "pages": "1846",
        "year": "2022",
        "doi": "10.3390/agronomy12081846",
    },
)
