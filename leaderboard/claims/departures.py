"""The departures that bear on the claims of both papers."""

MODELS = (
    "The models are our own implementations. In both forms, each predicts only what constant velocity leaves "
    "unexplained. The manual lists all their departures."
)
BUDGET = "At budget cpu the networks are 64 wide, and train for at most three minutes on one core."
