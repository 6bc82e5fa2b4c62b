"""The options of a blocks dataset."""

from typing import Literal

from pydantic import Field, ValidationInfo, field_validator

from envgen.blocks.library import COLORS, MAX_OBJECTS, MIN_OBJECTS, SHAPES, Composition
from envgen.domain import Spec

MAX_GRID = 256


class BlocksSpec(Spec):
    """`grid`, `shapes` and `colors` are filled in on validation, so they are never None afterwards."""

    domain: Literal["blocks"] = "blocks"
    episodes: int = Field(default=3000, description="Training episodes in all.")
    eval_episodes: int = Field(default=500, description="Episodes in each other split.")
    steps: int = Field(default=32, description="Actions in an episode.")
    size: int = Field(default=224, description="The picture's side in pixels.")
    composition: Composition = Field(
        default="entity",
        description="What is held out: colourings (entity), or a same-coloured pair that moves as one, "
        "side by side (sticky) or anywhere (team).",
    )
    objects: int = Field(default=5, ge=MIN_OBJECTS, le=MAX_OBJECTS, description="Blocks in a scene.")
    grid: int | None = Field(
        default=None,
        ge=1,
        le=MAX_GRID,
        validate_default=True,
        description="Cells along a side. By default 4 for up to 3 objects, and 8 for more.",
    )
    shapes: int | None = Field(
        default=None,
        ge=1,
        le=len(SHAPES),
        validate_default=True,
        description="Shapes in the library. By default one per object, and 4 for two objects. "
        "With more shapes than objects, sets of shapes are held out too.",
    )
    colors: int | None = Field(
        default=None,
        ge=1,
        le=len(COLORS),
        validate_default=True,
        description="Colours in the library. By default one per object, and 4 for two objects.",
    )
    scenes: None = Field(default=None, description="Scene lists of your own.")

    @field_validator("grid", "shapes", "colors")
    @classmethod
    def _follow_the_objects(cls, value: int | None, info: ValidationInfo) -> int | None:
        if value is not None or "objects" not in info.data:
            return value
        objects = info.data["objects"]
        if info.field_name == "grid":
            return 4 if objects <= 3 else 8
        return 4 if objects == 2 else objects
