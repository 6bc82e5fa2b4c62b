"""Defines the model interface. A model is built as `Model(setup)` and needs no base class."""

from collections.abc import Iterator, Mapping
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
    """Roles say which features of a slot mean what. A learned slot may have no known roles at all."""

    position: tuple[int, ...] = ()
    velocity: tuple[int, ...] = ()
    constant: tuple[int, ...] = ()
    velocity_gain: float = 1.0
    """At constant velocity, one step adds `velocity_gain × velocity` to the position."""
    moves: tuple[tuple[float, ...], ...] = ()
    """The change of position that each action feature asks for. Only the observation `state` has it."""
    kind: tuple[int, ...] = ()
    """Constant features that say what sort of object it is, such as a player's team. Given with `state`."""
    appearance: tuple[int, ...] = ()
    """From images, these features encode how an object looks. Some of them may change over time."""


class Symbols(Protocol):
    """Labels slots, including predicted ones, with attributes. It is frozen and differentiable."""

    sizes: tuple[int, ...]
    """How many values each attribute, such as colour or shape, can take."""

    def __call__(self, slots: Tensor) -> tuple[list[Tensor], Tensor]:
        """Returns each attribute's logits (..., size) and a scaled position (..., 2) for the slots."""


class _Journal(Protocol):
    def log(self, step: int, values: Mapping[str, SupportsFloat]) -> None: ...

    def scratch(self) -> Path: ...


@dataclass(frozen=True)
class Setup:
    """A setup holds all that a model knows before it sees data."""

    features: int
    """The width of one slot. It is 0 with `pixels`, where the model chooses."""
    objects: int
    """The number of objects in a training scene. Other splits may have more."""
    action_features: int
    """The width of one row of an action. It is 0 in a domain without actions."""
    key_features: int
    """The width of `Action.keys`; 0 where slots are ordered."""
    ordered: bool
    """Whether an object keeps its slot throughout an episode."""
    roles: Roles
    symbols: Symbols | None
    """Only a model whose class sets `uses_symbols = True` is given symbols."""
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
    """The run's settings by name. One that is declared as a `Path` is given as text."""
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
        name and then rename it. Each call of `adapt` finds only its own files here.
        """
        return self._journal.scratch() if self._journal else None

    def to_state(self, slots: Array) -> Array:
        """Returns (..., features) slots in the units of the HDF5 files. It needs the observation `state`.

        Round a cell's coordinates before you use them as indices.
        """
        centre, scale = self._centre_and_scale(slots)
        return slots * scale + centre

    def to_slots(self, state: Array) -> Array:
        """Returns (..., features) states from the HDF5 files as slots. It needs the observation `state`."""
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
    """An action says what is done to each object. Indexing an action indexes both of its tensors."""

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
    """A window is a batch of runs of consecutive frames. Each row comes from a single episode."""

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
    environment: Tensor | None = None
    """(batch,): a number from 0 that is equal for rows of one environment. Each `Data` numbers its own
    environments, in an order that means nothing. Only a window that you build yourself can lack it."""

    def action(self, step: int) -> Action | None:
        """Returns the action that follows frame `step`, as `predict` takes it."""
        return None if self.actions is None else self.actions[:, step]


class Data(Protocol):
    """Gives a model episodes to learn from, without their labels."""

    transitions: int
    """How many steps the episodes hold in all."""
    environments: int
    """How many environments the episodes come from. `Window.environment` is less than this."""

    def sample(self, batch: int, frames: int, together: int = 1) -> Window:
        """Draws windows uniformly, on the model's device. Episodes that are too short are skipped.

        The rows come in runs of `together`, which must divide `batch`. Each run is from different episodes of
        one environment, drawn uniformly from the environments that have so many.
        """

    def episodes(self) -> Iterator[Window]:
        """Yields every episode whole, each as a window with a batch of one."""

    def perception_parameters(self) -> list[torch.nn.Parameter]:
        """Returns the perception's parameters that a model may tune. A frozen perception has none."""

    def pixel_loss(self, window: Window, predicted: Tensor) -> Tensor:
        """Returns the sum of two pixel MSEs, for a perception that can be tuned.

        One is of the window's last frame but one, decoded from its slots. The other is of its last frame,
        decoded from `predicted`.
        """

    def state_dict(self) -> dict[str, Any]:
        """Returns the sampler's state, for a model that saves its progress in `setup.scratch`."""

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restores the sampler's state, so that it draws what the killed run would have drawn."""


class Model(Protocol):
    """The evaluator calls these methods. docs/your-model.md lists the optional methods and attributes."""

    history: int

    def fit(self, data: Data) -> None: ...

    def adapt(self, data: Data) -> None: ...

    def predict(self, slots: Tensor, action: Action | None) -> Tensor:
        """Returns the next slots (batch, objects, features), given (batch, history, objects, features).

        It runs without gradients. Batches vary in size, because none holds two frames of one episode: one
        would be the other's answer. From pixels with 6 channels, a predicted picture is the current frame and
        then the next.
        """

    def state_dict(self) -> dict[str, Any]: ...

    def load_state_dict(self, state: dict[str, Any], /) -> Any: ...
