"""The model interface. A model is built as `Model(setup)` and needs no base class."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, SupportsFloat, TypeVar

import numpy as np
import torch
from torch import Tensor

from envgen.errors import InputError

Array = TypeVar("Array", Tensor, np.ndarray)


class Diverged(ArithmeticError):
    """Raise this when training breaks down. The run is then recorded as diverged."""


@dataclass(frozen=True)
class Roles:
    """Which features of a slot mean what. A learned slot may have no known roles at all."""

    position: tuple[int, ...] = ()
    velocity: tuple[int, ...] = ()
    constant: tuple[int, ...] = ()
    velocity_gain: float = 1.0
    """At constant velocity, one step adds `velocity_gain × velocity` to the position."""
    moves: tuple[tuple[float, ...], ...] = ()
    """The change of position that each action feature asks for. Given with `state` alone."""
    kind: tuple[int, ...] = ()
    """Constant features that say what sort of object it is, such as a player's team. Given with `state`."""
    appearance: tuple[int, ...] = ()
    """From images: the code of how an object looks, which mixes what changes with what does not."""


class Symbols(Protocol):
    """A frozen, differentiable labelling of slots, predicted ones too."""

    sizes: tuple[int, ...]
    """How many values each attribute, such as colour or shape, can take."""

    def __call__(self, slots: Tensor) -> tuple[list[Tensor], Tensor]:
        """For slots (..., features): each attribute's logits (..., size), and a scaled position (..., 2)."""


class _Journal(Protocol):
    def log(self, step: int, values: Mapping[str, SupportsFloat]) -> None: ...

    def scratch(self) -> Path: ...


@dataclass(frozen=True)
class Setup:
    """All that a model knows before it sees data."""

    features: int
    """Of one slot. 0 with `pixels`, where the model chooses."""
    objects: int
    """In a training scene. Other splits may have more."""
    action_features: int
    """0 in a domain without actions."""
    key_features: int
    """The width of `Action.keys`; 0 where slots are ordered."""
    ordered: bool
    """Whether an object keeps its slot throughout an episode."""
    roles: Roles
    symbols: Symbols | None
    """Given to a model whose class sets `uses_symbols = True`."""
    image: tuple[int, int, int] | None
    """With `pixels`: the (channels, height, width) that `encode` is given."""
    horizon: int
    """How many steps one mechanism tends to last."""
    adapts: bool
    """Whether `adapt` will be called before the model's predictions are scored."""
    seed: int
    device: torch.device
    budget: str
    settings: Mapping[str, Any]
    mechanisms: int
    """How many mechanisms the domain has. No model is told which one applies where."""
    action_rows: int
    """How many rows an action has in training: one for each object, or with `pixels` perhaps each shape."""
    _scaling: tuple[tuple[float, ...], tuple[float, ...]] | None = field(default=None, repr=False)
    """With `state`: each feature's centre and scale."""
    _journal: _Journal | None = field(default=None, repr=False, compare=False)

    def log(self, step: int, **values: SupportsFloat) -> None:
        """Add a point to each of the named training curves. The record keeps those from `fit`, thinned.

        A value is a number or a tensor of one number. One that is not finite is left out.
        """
        if self._journal:
            self._journal.log(step, values)

    @property
    def scratch(self) -> Path | None:
        """A folder that outlives a killed run, for resuming. It is None outside a run.

        It is removed once the record is saved. A kill can come at any time, so write each file under another
        name and then rename it.
        """
        return self._journal.scratch() if self._journal else None

    def to_state(self, slots: Array) -> Array:
        """With `state`: (..., features) slots in the units of the HDF5 files."""
        centre, scale = self._centre_and_scale(slots)
        return slots * scale + centre

    def to_slots(self, state: Array) -> Array:
        """With `state`: (..., features) in the units of the HDF5 files, as a model's slots."""
        centre, scale = self._centre_and_scale(state)
        return (state - centre) / scale

    def _centre_and_scale(self, like: Array) -> Any:
        if self._scaling is None:
            raise InputError("Only slots of --observation state have the units of the HDF5 files. Use that.")
        if tuple(like.shape[-1:]) != (self.features,):
            raise InputError(f"A state has the shape (..., {self.features}), not {tuple(like.shape)}.")
        if isinstance(like, Tensor):
            return torch.tensor(self._scaling, dtype=torch.float32, device=like.device)
        return np.array(self._scaling, np.float32)


@dataclass(frozen=True)
class Action:
    """What is done to each object. Indexing an action indexes both of its tensors."""

    values: Tensor
    """(..., objects, action_features). In the slots' order, unless there are keys."""
    keys: Tensor | None = None
    """(..., objects, key_features): whom each row of `values` is meant for, where slots are not ordered."""

    def __getitem__(self, index: Any) -> "Action":
        return Action(self.values[index], None if self.keys is None else self.keys[index])

    def to(self, device: torch.device) -> "Action":
        return Action(self.values.to(device), None if self.keys is None else self.keys.to(device))


@dataclass(frozen=True)
class Window:
    """Consecutive frames, each row from a single episode."""

    slots: Tensor
    """(batch, frames, objects, features). With `pixels` the last axis is empty."""
    actions: Action | None
    """(batch, frames − 1, objects, ...): action t leads from frame t to frame t + 1."""
    visible: Tensor
    """(batch, frames, objects): whether the object is in the frame."""
    scored: Tensor
    """(batch, frames − 1, objects): whether each object's step counts. It does unless the object is out of
    the frame at either end, or bounces off a wall."""
    pixels: Tensor | None = None
    """(batch, frames, channels, height, width) in [0, 1], with `pixels` or a perception that is tuned."""

    def action(self, step: int) -> Action | None:
        """The action that follows frame `step`, as `predict` takes it."""
        return None if self.actions is None else self.actions[:, step]


class Data(Protocol):
    """Episodes to learn from, without their labels."""

    transitions: int
    """How many steps the episodes hold in all."""

    def sample(self, batch: int, frames: int) -> Window:
        """Windows drawn uniformly, on the model's device. Episodes that are too short are skipped."""

    def perception_parameters(self) -> list[torch.nn.Parameter]:
        """What a model may tune end to end. Empty where the perception is frozen."""

    def pixel_loss(self, window: Window, predicted: Tensor) -> Tensor:
        """With a tunable perception: the MSE of the window's last frame but one, decoded from its slots,
        plus that of its last frame, decoded from `predicted`."""

    def state_dict(self) -> dict[str, Any]:
        """Where the drawing has got to, for a model that saves its progress in `setup.scratch`."""

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Go on drawing as the killed run would have."""


class Model(Protocol):
    """What the evaluator calls. docs/your-model.md lists the optional methods and class attributes."""

    history: int

    def fit(self, data: Data) -> None: ...

    def adapt(self, data: Data) -> None: ...

    def predict(self, slots: Tensor, action: Action | None) -> Tensor:
        """(batch, history, objects, features) → the next slots, (batch, objects, features).

        It runs without gradients. Batches vary in size, because none holds two frames of one episode: one
        would be the other's answer. From pixels with 6 channels, a predicted picture is the current frame and
        then the next.
        """

    def state_dict(self) -> dict[str, Any]: ...

    def load_state_dict(self, state: dict[str, Any], /) -> Any: ...
