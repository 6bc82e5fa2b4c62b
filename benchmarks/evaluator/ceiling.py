"""The ceiling: the domain's true rules, stepped from the stored states in place of a model."""

import torch
from torch import Tensor

from benchmarks.caller import Caller
from benchmarks.data.episodes import reorder
from benchmarks.evaluator.predictor import Predictor
from benchmarks.model import Model
from benchmarks.perception.episodes import PerceivedEpisodes
from benchmarks.plugins.simulator import Simulator


def predictor_for(model: Model, probed_on: PerceivedEpisodes) -> Predictor:
    """For a model that has just learned or been loaded. Its answers are checked afresh."""
    perception = probed_on.perception
    caller = Caller(model, perception.device, perception.at_once)
    perception.follow(caller, probed_on)
    return (Ceiling if type(model) is Simulator else Predictor)(caller, perception)


class Ceiling(Predictor):
    def view(self, episodes: PerceivedEpisodes, index: Tensor) -> Tensor:
        return episodes.state[index, None]

    def imagine(
        self, episodes: PerceivedEpisodes, index: Tensor, history: Tensor, action_ids: Tensor
    ) -> Tensor:
        return torch.from_numpy(
            episodes.dataset.domain.step(history[:, -1].numpy(), action_ids[:, -1].numpy())
        )

    def rollout(self, episodes: PerceivedEpisodes, starts: Tensor, steps: int) -> Tensor:
        """From images it gives the slots of the true frames, so what it still loses is the perception's."""
        scaling = episodes.perception.scaling
        if scaling is None:
            frames = starts[:, None] + torch.arange(1, steps + 1)
            if not episodes.view.slots_are_objects:
                return episodes.slots_at(frames)
            stored = reorder(episodes.slots[frames], episodes.order[frames].argsort(-1))
            return reorder(stored, episodes.order[starts, None])
        domain, state, states = episodes.dataset.domain, episodes.state[starts], []
        for index in starts + torch.arange(steps)[:, None]:
            action_id = None if episodes.action_id is None else episodes.action_id[index].numpy()
            following = domain.advance(
                episodes.split, episodes.environment[index].numpy(), state.numpy(), action_id
            )
            state = episodes.state[index + 1] if following is None else torch.from_numpy(following).float()
            states.append(reorder(state, episodes.order[starts]))
        centre, scale = torch.tensor(scaling, dtype=torch.float32)
        return (torch.stack(states, 1) - centre) / scale
