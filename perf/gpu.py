"""Training steps a second at the `paper` sizes: `python perf/gpu.py [MODEL...]`.

Each model is trained twice with one seed, and the largest difference between the two sets of weights says
how far a seed repeats.
"""

import argparse
import time
from contextlib import suppress
from tempfile import TemporaryDirectory

# COMET is timed in its competition.
MODELS = {
    "cswm": ("particles", {}),
    "transformer": ("particles", {}),
    "comet": ("particles", {"warm_start": 0}),
}


class Enough(BaseException):
    pass


def timed(model: str, device: str, steps: int):
    """Steps a second after as many again to warm up, and the weights at the end."""
    import torch
    from torch.optim.optimizer import register_optimizer_step_post_hook

    import benchmarks

    done, times, weights = 0, [], []

    def step_done(optimizer, *_):
        nonlocal done
        done += 1
        if done % steps == 0:
            # The copy waits for the device to finish.
            parameters = optimizer.param_groups[0]["params"]
            weights.append(torch.cat([each.detach().flatten() for each in parameters]).cpu())
            times.append(time.perf_counter())
        if done == 2 * steps:
            raise Enough

    task, settings = MODELS.get(model, ("particles", {}))
    with TemporaryDirectory() as results, register_optimizer_step_post_hook(step_done), suppress(Enough):
        benchmarks.run(model, task, budget="paper", device=device, settings=settings, results=results)
    return steps / (times[1] - times[0]), weights[1]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(MODELS))
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--steps", type=int, default=300)
    options = parser.parse_args()
    for model in options.models:
        (_, first), (speed, second) = (timed(model, options.device, options.steps) for _ in range(2))
        apart = float((first - second).abs().max())
        print(f"{model}: {speed:.1f} steps/s, and two runs' weights differ by {apart:.1g}", flush=True)
