"""The evaluator. It alone holds the labels, the future frames and the held-out split.

To add a metric, write a file here with a `Score`, and name that in its protocol's list. Declare the metric's
direction, range and meaning in `leaderboard.records.metrics`.
"""

from benchmarks.evaluator.adaptation import Adaptation
from benchmarks.evaluator.transitions import Transitions

Evaluator = Transitions | Adaptation
EVALUATORS: dict[str, type[Evaluator]] = {"transitions": Transitions, "adaptation": Adaptation}
"""What carries out each of `benchmarks.tasks.PROTOCOLS`."""
