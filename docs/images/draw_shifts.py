"""Draws the site's picture of each shift, from the generators' own episodes.

python docs/images/draw_shifts.py
"""

from itertools import count
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from benchmarks.tasks import TASKS
from envgen.blocks.drawing import draw_boards
from envgen.domain import Domain
from envgen.particles.drawing import FRAME_WIDTH, RGB
from envgen.particles.rules import COLORS

OUT = Path(__file__).parent / "shifts"
SIDE, GAP, ZOOM = 192, 24, 3
PARTICLE_STEPS = 20


def blocks(domain: Domain, split: str) -> Image.Image:
    """The first novel step in which the most blocks move, before and after."""
    columns = domain.simulate(split, range(40))
    cells, shape, color = domain.decode(columns["state"])
    moved = (cells[1:] != cells[:-1]).any(-1) & (columns["action_id"][:-1, None] >= 0)
    novel = columns["novel"][:-1] > 0 if split != "train" else True
    linked = (color[:-1, :, None] == color[:-1, None]).sum(-1) > 1
    shift = domain.shifts.get(split.removeprefix("eval-"))
    # A shift that scores no move of linked blocks is shown by a push, and any other by such a move alone.
    about_pushes = shift is not None and "linked" not in shift.events
    fits = moved.sum(-1) == 2 if about_pushes else ~(moved & ~linked).any(-1)
    step = int(np.argmax(moved.sum(-1) * novel * fits))
    about_all = shift is not None and "free" in shift.events
    marked = (moved if about_pushes else linked)[step] & (not about_all)
    picture = Image.new("RGB", (2 * SIDE + GAP, SIDE), "#3a4150")
    frames, _ = draw_boards(*(each[step : step + 2] for each in (cells, shape, color)), domain.grid, SIDE)
    pen, cell = ImageDraw.Draw(picture), SIDE / domain.grid
    for index, frame in enumerate(frames):
        left = index * (SIDE + GAP)
        picture.paste(Image.fromarray(frame), (left, 0))
        for line in np.arange(1, domain.grid) * cell:
            pen.line((left + line, 0, left + line, SIDE), "#24272e")
            pen.line((left, line, left + SIDE - 1, line), "#24272e")
        for row, column in cells[step + index][marked]:
            x, y = left + column * cell, row * cell
            pen.rounded_rectangle((x - 1, y - 1, x + cell, y + cell), 4, outline="white")
    pen.polygon([(SIDE + 6, SIDE / 2 - 9), (SIDE + GAP - 6, SIDE / 2), (SIDE + 6, SIDE / 2 + 9)], "white")
    return picture


def particles(domain: Domain, split: str) -> Image.Image:
    """The paths in the first episode that has every colour. They brighten towards the last places."""
    episodes = (domain.simulate(split, range(index, index + 1)) for index in count())
    columns = next(each for each in episodes if len(set(each["color"][0])) == len(COLORS))
    side = SIDE * ZOOM
    paths = (columns["state"][: PARTICLE_STEPS + 1, :, :2] / FRAME_WIDTH + 0.5) * side
    picture = Image.new("RGB", (side, side))
    pen = ImageDraw.Draw(picture)
    inks = [np.array(RGB[COLORS[color]]) for color in columns["color"][0]]
    for step in range(PARTICLE_STEPS):
        for index, ink in enumerate(inks):
            faded = ink * (0.3 + 0.7 * step / PARTICLE_STEPS)
            pen.line(paths[step : step + 2, index].ravel().tolist(), tuple(faded.astype(int)), 2 * ZOOM)
    for centre, ink in zip(paths[-1], inks, strict=True):
        pen.ellipse([*(centre - 7 * ZOOM), *(centre + 7 * ZOOM)], tuple(ink))
    return picture.reduce(ZOOM)


if __name__ == "__main__":
    for task, draw in (("blocks-shifts", blocks), ("particles-shifts", particles)):
        domain = TASKS[task].simulator("cpu")
        splits = {"training": "train", **{name: f"eval-{name}" for name in domain.shift_names(tuning=False)}}
        for name, split in splits.items():
            draw(domain, split).quantize(64).save(OUT / f"{task}-{name}.png", optimize=True)
