"""Holds one split for the evaluator: its states, actions and labels, with the objects shuffled."""

from copy import copy
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot

from benchmarks.model import Action
from envgen.domain import Columns, Images, Ints, split_number
from envgen.errors import InputError
from envgen.storage.batch import frames
from envgen.storage.read import StoredDataset


def reorder(values: Tensor, order: Tensor) -> Tensor:
    """Returns the objects of (..., objects, features) values in the given (..., objects) order."""
    leading = np.broadcast_shapes(values.shape[:-2], order.shape[:-1])
    # This is several times as quick as `take_along_dim`, which copies its index for every feature.
    return values.expand(*leading, -1, -1).gather(-2, order[..., None].expand(*leading, -1, values.shape[-1]))


def fixed_subset(candidates: Tensor, limit: int | None) -> Tensor:
    """Returns at most `limit` of the candidates, and the same ones in every run."""
    chosen = np.random.default_rng(0).permutation(len(candidates))[:limit]
    return candidates[np.sort(chosen)]


def distinct_rows(values: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the first row of each distinct value, and for every row the place of its value among those."""
    rows = (values.flatten(1) + 0).contiguous().numpy()  # The sum turns −0 into 0, as bytes are compared.
    _, first, which = np.unique(rows.view(f"V{rows[0].nbytes}")[:, 0], return_index=True, return_inverse=True)
    return torch.from_numpy(first), torch.from_numpy(which)


def displaced(scenes: Columns, steps: Tensor) -> Columns:
    """Returns the scenes with each object moved by (n, objects, 2) steps, or all moved by (n, 1, 2)."""
    state = scenes["state"].copy()
    state[..., :2] += steps.numpy()
    return scenes | {"state": state}


class View(NamedTuple):
    """A view says how a perception presents the objects. `Perception` explains each field."""

    lead: int
    ordered: bool
    slots_are_objects: bool
    actions_by_shape: bool = False


class Episodes:
    """Holds some or all of a split's episodes, end to end. Every tensor has one row for each frame.

    Slot k of frame n shows the stored object `order[n, k]`. Every tensor with an axis of objects is in the
    order of the slots, except `state`, which keeps the stored order.
    """

    def __init__(self, dataset: StoredDataset, split: str, view: View) -> None:
        self.dataset, self.split, self.view = dataset, split, view
        self.names = dataset.names(split)
        columns = self._read()
        episode, step = columns["episode_idx"], columns["step_idx"]
        keep = step >= view.lead

        def column(name: str) -> Tensor:
            return torch.from_numpy(columns[name][keep])

        self.rows = np.flatnonzero(keep)
        self.episode = column("episode_idx").long()
        self.step = column("step_idx").long() - view.lead
        self.remaining = torch.from_numpy((columns["ep_len"][episode] - step - 1)[keep]).long()
        self.state = column("state")
        self.order = self._shuffle(episode)[torch.from_numpy(keep)]
        self.position = reorder(self.state[..., :2], self.order)
        self.visible = column("visible").gather(1, self.order).bool()
        fixed = torch.tensor(dataset.domain.layout.fixed_objects, dtype=torch.long)
        self.scorable = self.visible & ~torch.isin(self.order, fixed)
        """Whether each object is in the frame and can move."""
        self.environment = column("env_id").long()
        self.novel = column("novel") > 0 if "novel" in columns else None
        self.shape = column("shape").long() if view.actions_by_shape else None
        """Each object's shape, where an action has a row for each shape of the library."""
        self._one_action_row = dataset.domain.layout.player is not None and not view.slots_are_objects
        self.mechanism = column("mechanism").gather(1, self.order)
        self.context = column("context").gather(1, self.order)
        self.event = column("event")
        self.action_id = column("action_id").long() if "action_id" in columns else None
        self._keys = None if view.ordered else one_hot(column("shape").long(), len(self.names.shape))

    def subset(self, episodes: Ints) -> Self:
        """Returns a copy that holds only the episodes of these numbers, without reading the file again."""
        keep, part = np.flatnonzero(np.isin(self.episode.numpy(), episodes)), copy(self)
        for name, values in vars(self).items():
            if isinstance(values, Tensor | np.ndarray):
                setattr(part, name, values[keep])
        return part

    def _read(self) -> Columns:
        columns = self.dataset.columns(self.split)
        if columns["ep_len"].max() <= self.view.lead + 1:
            raise InputError(f"No episode of {self.split}.h5 is long enough. Use data with more --steps.")
        return columns

    def _shuffle(self, episode: Ints) -> Tensor:
        objects = self.state.shape[1]
        if not self.view.slots_are_objects:
            return torch.arange(objects).expand(len(episode), -1)
        # The order belongs to the task, not to the run: every model and seed is scored on the same slots.
        draws = np.random.default_rng(split_number(self.split))
        if self.view.ordered:
            return torch.from_numpy(draws.random((episode.max() + 1, objects)).argsort(1)[episode])
        return torch.from_numpy(draws.random((len(episode), objects)).argsort(1))

    @cached_property
    def left_out(self) -> Tensor:
        """Returns whether each object's next step has an unscored event, such as a bounce."""
        unscored = self.dataset.domain.unscored(self.names, self.state.numpy(), self.event.numpy())
        return torch.from_numpy(unscored).gather(1, self.order)

    @property
    def scored(self) -> Tensor:
        """Returns whether each object's next step counts, shape (frames, objects), as in `Window.scored`."""
        return self.visible & self.visible.roll(-1, 0) & ~self.left_out

    def undisturbed(self, starts: Tensor, steps: int) -> Tensor:
        """Returns whether each object has no unscored event in its next steps, shape (starts, objects)."""
        return ~self.left_out[starts[:, None] + torch.arange(steps)].any(1)

    def scenes(self, index: Tensor) -> Columns:
        """Returns the stored columns of these frames, from which the domain can draw them."""
        return frames(self.columns, self.rows[index.numpy()])

    def framing(self, index: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the camera's zoom (n, 1, 1) and shift (n, 1, 2) in these frames. See `Domain.framing`."""
        zoom, shift = map(torch.from_numpy, self.dataset.domain.framing(self.scenes(index)))
        return zoom[:, None, None], shift[:, None]

    def pixels(self, index: Tensor) -> Images:
        if self.dataset.has_pixels:
            return self.dataset.rows(self.split, self.rows[index.numpy()], ["pixels"])["pixels"]
        return self.dataset.domain.draw(self.scenes(index))[0]

    @cached_property
    def columns(self) -> Columns:
        return self.dataset.columns(self.split)

    def true_next(self, index: Tensor, state: Tensor, action_id: Tensor | None) -> Tensor:
        """Returns what follows `state` by the true rules of the environments that these frames belong to.

        If the domain offers no rules, the stored next states are returned.
        """
        action_ids = None if action_id is None else action_id.numpy()
        environment = self.environment[index].numpy()
        following = self.dataset.domain.advance(self.split, environment, state.numpy(), action_ids)
        return self.state[index + 1] if following is None else torch.from_numpy(following).float()

    def turns(self, index: Tensor) -> Tensor:
        return turns(self.episode[index], index)

    def action(self, index: Tensor, action_id: Tensor | None = None) -> Action | None:
        """Returns the action at these frames as a model gets it. `action_id` replaces the stored action."""
        if self.action_id is None:
            return None
        chosen = self.action_id[index] if action_id is None else action_id
        objects, directions = self.order.shape[1], len(self.dataset.domain.layout.moves)
        values = (chosen[:, None] == torch.arange(objects * directions)).float().view(-1, objects, directions)
        if self._one_action_row:
            return Action(values.sum(1, keepdim=True))
        if self.shape is not None:
            return Action(one_hot(self.shape[index], self.action_rows).float().mT @ values)
        if self._keys is None:
            return Action(reorder(values, self.order[index]))
        return Action(values, self._keys[index].float())

    def past_ids(self, index: Tensor, count: int) -> Tensor:
        """Returns the `count` action ids before each frame, oldest first, with −1 before the start."""
        back = torch.arange(count, 0, -1)
        if self.action_id is None:
            return torch.full((len(index), count), -1)
        return self.action_id[(index[:, None] - back).clamp(min=0)].where(back <= self.step[index, None], -1)

    def actions(self, index: Tensor, action_ids: Tensor) -> Action | None:
        """Returns (n, count) action ids as a model gets them in these frames' scenes. −1 gives zeros."""
        flat = self.action(index.repeat_interleave(action_ids.shape[1]), action_ids.flatten())
        if flat is None:
            return None
        keys = None if flat.keys is None else flat.keys.unflatten(0, action_ids.shape)
        return Action(flat.values.unflatten(0, action_ids.shape), keys)

    @property
    def action_rows(self) -> int:
        if self.action_id is None:
            return 0
        if self._one_action_row:
            return 1
        return self.order.shape[1] if self.shape is None else len(self.names.shape)

    def all_actions(self) -> Action | None:
        return self.action(torch.arange(len(self.rows)))

    def first_steps(self, most: int) -> Tensor:
        """Returns the first frames of at most so many episodes, leaving out those that have no step."""
        return ((self.step == 0) & (self.remaining > 0)).nonzero()[:most, 0]

    def count_shorter(self, frames: int) -> int:
        """Returns how many episodes are too short for a window of this many frames."""
        return int(((self.step == 0) & (self.remaining < frames - 1)).sum())


def turns(episode: Tensor, frame: Tensor) -> Tensor:
    """Returns the round in which a model is asked about each row, such that no round has two frames of one
    episode.

    The later frame would be the earlier one's answer. A row's round is the rank of its frame among the given
    frames of its episode. Frames are numbered throughout a split, so sorting frames also sorts episodes.
    """
    _, first, which = np.unique(frame.numpy(), return_index=True, return_inverse=True)
    episodes = episode.numpy()[first]
    return torch.from_numpy((np.arange(len(first)) - episodes.searchsorted(episodes))[which])
