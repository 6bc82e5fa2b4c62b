"""What `envgen preview` draws: a sheet with an episode a row, or a film of episodes side by side."""

from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from PIL.PngImagePlugin import PngInfo

from envgen.domain import Columns, Images
from envgen.errors import InputError
from envgen.storage.batch import PER_EPISODE
from envgen.storage.read import StoredDataset, open_dataset

MOST_EPISODES = 12
FRAMES = {".png": (8, 40), ".gif": (200, 200)}
"""By default, and at most."""
SMALLEST_TILE, LARGEST_TILE = 128, 256
GAP, CAPTION = 4, 18
PAPER, INK = "#f4f4f4", "#222222"
SIGNATURE = "envgen preview"


@dataclass(frozen=True)
class _Strip:
    caption: str
    steps: list[int]
    tiles: list[Image.Image]


def preview(
    folder: Path | str,
    out: Path | str = "preview.png",
    *,
    split: str | None = None,
    episodes: int = 3,
    frames: int | None = None,
    force: bool = False,
) -> Path:
    """Draw the first episodes of a split, or of train and eval. Data without pixels is drawn afresh."""
    out = Path(out)
    kind = out.suffix.lower()
    if kind not in FRAMES:
        raise InputError(f"Cannot draw {out}. End its name in .png for a sheet, or in .gif for a film.")
    frames = FRAMES[kind][0] if frames is None else frames
    for option, value, most in (
        ("--episodes", episodes, MOST_EPISODES),
        ("--frames", frames, FRAMES[kind][1]),
    ):
        if not 1 <= value <= most:
            raise InputError(f"{option} {value} is out of range. Choose from 1 to {most}.")
    data = open_dataset(folder)
    if out.exists() and not force and not _is_preview(out):
        raise InputError(
            f"{out} exists and is not a preview. Replace it with --force, or choose another --out."
        )

    # Each action deserves a look, while smooth motion shows only over many steps.
    has_actions = bool(data.domain.layout.moves)
    splits = [split.lower()] if split else ["train", "eval"]
    grid = [
        _strips(data, name, episodes, frames, spread=kind == ".png" and not has_actions) for name in splits
    ]
    content = BytesIO()
    if kind == ".png":
        info = PngInfo()
        info.add_text("comment", SIGNATURE)
        _sheet([strip for row in grid for strip in row]).save(content, "PNG", pnginfo=info)
    else:
        first, *rest = _film(grid)
        pace = 400 if has_actions else 60
        first.save(
            content, "GIF", save_all=True, append_images=rest, duration=pace, loop=0, comment=SIGNATURE
        )
    out.parent.mkdir(parents=True, exist_ok=True)
    partial = out.with_name(f".{out.name}.partial")
    try:
        partial.write_bytes(content.getvalue())
        partial.replace(out)
    finally:
        partial.unlink(missing_ok=True)
    return out


def _is_preview(path: Path) -> bool:
    try:
        with Image.open(path) as image:
            return image.info.get("comment") in (SIGNATURE, SIGNATURE.encode())
    except OSError:
        return False


def _strips(data: StoredDataset, split: str, episodes: int, frames: int, spread: bool) -> list[_Strip]:
    index = data.columns(split, PER_EPISODE)
    environments = data.names(split).environments
    names = [name for name in data.column_names(split) if name not in PER_EPISODE]
    size = data.spec["size"]
    side = min(LARGEST_TILE, size * -(-SMALLEST_TILE // size))
    resample = Image.Resampling.NEAREST if side >= size else Image.Resampling.LANCZOS
    strips = []
    for offset, length in zip(index["ep_offset"][:episodes], index["ep_len"], strict=False):
        count = min(frames, int(length))
        steps = (
            np.linspace(0, length - 1, count).round().astype(int).tolist() if spread else list(range(count))
        )
        tiles = []
        for step in steps:
            frame = data.rows(split, [offset + step], names)
            pixels = frame["pixels"] if data.has_pixels else _drawn(data, frame)
            tiles.append(Image.fromarray(pixels[0]).resize((side, side), resample))
        strips.append(_Strip(f"{split}: {environments[frame['env_id'][0]]}", steps, tiles))
    return strips


def _drawn(data: StoredDataset, frame: Columns) -> Images:
    try:
        return data.domain.draw(frame)[0]
    except InputError as error:
        raise InputError(
            f"{data.folder} cannot be drawn at {data.spec['size']} px. Make it again with a larger --size."
        ) from error


def _sheet(strips: list[_Strip]) -> Image.Image:
    side = strips[0].tiles[0].width
    width = GAP + max(len(strip.tiles) for strip in strips) * (side + GAP)
    height = CAPTION + side + CAPTION + GAP
    sheet = Image.new("RGB", (width, len(strips) * height), PAPER)
    for row, strip in enumerate(strips):
        top = row * height + CAPTION
        sheet.paste(_caption(strip.caption, width - GAP), (GAP, top - CAPTION))
        for column, (step, tile) in enumerate(zip(strip.steps, strip.tiles, strict=True)):
            left = GAP + column * (side + GAP)
            sheet.paste(tile, (left, top))
            sheet.paste(_caption(f"t = {step}", side, "#777777"), (left, top + side))
    return sheet


def _film(grid: list[list[_Strip]]) -> list[Image.Image]:
    """An episode that ends early holds its last frame."""
    side = grid[0][0].tiles[0].width
    size = GAP + max(map(len, grid)) * (side + GAP), len(grid) * (CAPTION + side + GAP)
    film = [
        Image.new("RGB", size, PAPER) for _ in range(max(len(strip.tiles) for row in grid for strip in row))
    ]
    for row, strips in enumerate(grid):
        for column, strip in enumerate(strips):
            left, top = GAP + column * (side + GAP), row * (CAPTION + side + GAP)
            caption = _caption(strip.caption, side)
            for step, picture in enumerate(film):
                picture.paste(caption, (left, top))
                picture.paste(strip.tiles[min(step, len(strip.tiles) - 1)], (left, top + CAPTION))
    return film


def _caption(text: str, width: int, ink: str = INK) -> Image.Image:
    font = ImageFont.load_default(12)
    while font.getlength(text) > width:
        text = text[:-4] + "..."
    caption = Image.new("RGB", (width, CAPTION), PAPER)
    ImageDraw.Draw(caption).text((0, 2), text, fill=ink, font=font)
    return caption
