"""Draws the same boards in each look.

python docs/images/draw_looks.py
"""

from pathlib import Path

import numpy as np
from PIL import Image

from envgen.blocks.looks import RANGES
from envgen.specs import make_domain
from envgen.storage.batch import frames

EPISODES, SIDE, GAP = 6, 128, 2

if __name__ == "__main__":
    rows = []
    for look in RANGES:
        blocks = make_domain("blocks", composition="shifts", look=look, size=SIDE, steps=1)
        pixels, _ = blocks.draw(frames(blocks.simulate("train", range(EPISODES)), slice(0, None, 2)))
        rows.append(np.hstack(np.pad(pixels, [(0, 0), (GAP, GAP), (GAP, GAP), (0, 0)], constant_values=255)))
    Image.fromarray(np.vstack(rows)).save(Path(__file__).with_name("looks.png"), optimize=True)
