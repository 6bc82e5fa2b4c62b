"""True and predicted frames as pictures."""

import numpy as np
from torch import Tensor
from torch.nn.functional import interpolate

from benchmarks.evaluator.predictor import offsets
from benchmarks.perception.base import Perception
from benchmarks.perception.episodes import PerceivedEpisodes
from envgen.domain import Images


def true_frames(episodes: PerceivedEpisodes, index: Tensor) -> Images:
    if episodes.dataset.has_pixels:
        return episodes.dataset.rows(episodes.split, episodes.rows[index.numpy()], ["pixels"])["pixels"]
    return episodes.dataset.domain.draw(episodes.scenes(index))[0]


def how_drawn(perception: Perception, readable: bool) -> str:
    """What `predicted_frames` shows."""
    if perception.decodes:
        return "the model's own frames" if perception.frame else "decoded"
    if not perception.from_images:
        return "predicted"
    return "probe's reading" if readable else "probe's reading, which fails even on true frames"


def predicted_frames(episodes: PerceivedEpisodes, predicted: Tensor, index: Tensor) -> tuple[Images, Images]:
    """Pictures of predictions for these frames, and masks that show where each object is predicted.

    The pictures are decoded or, with no decoder, they are the true scene with its objects moved there.
    """
    perception, domain = episodes.perception, episodes.dataset.domain
    if perception.decodes and not perception.slots_are_objects:
        pixels = _decoded(perception, predicted)
        return pixels, np.zeros(pixels.shape[:3], np.uint8)
    scenes = episodes.scenes(index)
    shift = offsets(episodes, predicted, index).take_along_dim(episodes.order[index].argsort(1)[..., None], 1)
    # Predictions may stray beyond where the domain can draw.
    positions = episodes.state[..., :2].numpy()
    moved = np.clip(scenes["state"][..., :2] + shift.numpy(), positions.min((0, 1)), positions.max((0, 1)))
    scenes["state"][..., :2] = moved.round() if domain.layout.moves else moved
    pixels, masks = domain.draw(scenes)
    return _decoded(perception, predicted) if perception.decodes else pixels, masks


def _decoded(perception: Perception, slots: Tensor) -> Images:
    """As large as the true frames."""
    pictures = perception.decode(slots).clamp(0, 1).movedim(-1, 1)
    pictures = interpolate(pictures, perception.dataset.spec["size"], mode="nearest-exact")
    return (pictures * 255).round().byte().movedim(1, -1).numpy()
