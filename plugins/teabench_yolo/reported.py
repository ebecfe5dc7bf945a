"""The few figures that Cao et al. are known to report. Their tables could not be consulted."""

import teabench

CITATION = "Cao, Fu, Zhu and Cai, Mathematical Biosciences and Engineering 19(12), 2022, doi:10.3934/mbe.2022602"
PRECISION = 76.31
LEADS = {"Faster R-CNN": (1.31, 11.82), "YOLOv5-Lite": (3.59, 42.52), "YOLOv5": (4.83, 1.81)}
"""GhostNet-YOLOv5's lead in precision and in recall, in points."""
_NAMES = {"Faster R-CNN": "faster-rcnn", "YOLOv5-Lite": "yolov5-lite", "YOLOv5": "yolov5s"}


def _tables() -> list[teabench.Table]:
    baselines = [
        [name, f"{PRECISION - lead:.2f}", "derived", f"{recall:.2f}"] for name, (lead, recall) in LEADS.items()
    ]
    return [
        teabench.Table(
            "Reported comparison",
            ["Model", "P (%)", "Source of P", "GhostNet-YOLOv5's lead in R (points)"],
            [*baselines, ["GhostNet-YOLOv5", f"{PRECISION:.2f}", "abstract", None]],
            "A derived precision is GhostNet-YOLOv5's less its stated lead.",
        ),
        teabench.Table(
            "Reported changes from YOLOv5",
            ["Model", "Detection time (s)", "F1 by bud count", "F1 by shooting angle", "F1 by illumination"],
            [
                ["Ghost alone", "-0.031", None, None, None],
                ["GhostNet-YOLOv5", "-0.015", "+7.84", "+2.88", "+3.81"],
            ],
            "F1 changes are in points.",
        ),
    ]


PAPER = teabench.Paper(
    "GhostNet-YOLOv5",
    "bud",
    CITATION,
    "Figures for the authors' private set of 1,000 tea bud photos, from the paper's abstract and text. "
    "A dash is a figure that is not known.",
    _tables,
    [
        teabench.Claim("GhostNet-YOLOv5 beats the baselines", "ghostnet-yolov5", "yolov5s"),
        teabench.Claim("GhostNet-YOLOv5 beats the baselines", "ghostnet-yolov5", "yolov5-lite"),
        teabench.Claim("GhostNet-YOLOv5 beats the baselines", "ghostnet-yolov5", "faster-rcnn"),
        *(
            teabench.Claim(f"It has higher {measure}", "ghostnet-yolov5", _NAMES[title], measure, lead / 100)
            for title, leads in LEADS.items()
            for measure, lead in zip(("precision", "recall"), leads, strict=True)
        ),
        teabench.Claim("Ghost is faster", "yolov5s-ghost", "yolov5s", "latency"),
        teabench.Claim("Coordinate attention helps", "yolov5s-ghost-ca", "yolov5s-ghost"),
        teabench.Claim("BiFPN helps", "yolov5s-ghost-ca-bifpn", "yolov5s-ghost-ca"),
        teabench.Claim("EIoU helps", "ghostnet-yolov5", "yolov5s-ghost-ca-bifpn"),
    ],
    datasets=("tea-buds", "tea-shoots", "pear640", "demo-bud"),
    bibtex={
        "author": "Cao and Fu and Zhu and Cai",
        "title": "Lightweight tea bud recognition network integrating GhostNet and YOLOv5",
        "journal": "Mathematical Biosciences and Engineering",
        "volume": "19",
        "number": "12",
        "year": "2022",
        "doi": "10.3934/mbe.2022602",
    },
)
