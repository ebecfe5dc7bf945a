"""Finding fonts for users' text, such as Chinese class names."""

from pathlib import Path

import matplotlib
from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

from teabench.console import warn


def fonts_for(text: str) -> tuple[list[str], bool]:
    """Font files that between them have the text's characters, and whether they have them all."""
    default = str(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"))
    chosen = [default]
    lacking = {ord(c) for c in text if not c.isspace()} - FT2Font(default).get_charmap().keys()
    installed = font_manager.findSystemFonts() if lacking else []
    for path in sorted(installed, key=lambda path: ("Bold" in path, "Serif" in path, path)):
        try:
            font = FT2Font(path)
        except (RuntimeError, OSError):
            continue
        if font.scalable and (covered := lacking & font.get_charmap().keys()):
            chosen.append(path)
            if not (lacking := lacking - covered):
                break
    if lacking:
        warn(
            f"No installed font has the characters {''.join(map(chr, sorted(lacking)[:8]))}, so pictures show "
            "boxes in their place. For Chinese, install Noto Sans CJK (`apt-get install fonts-noto-cjk`), "
            "then run the command again."
        )
    return chosen, not lacking
