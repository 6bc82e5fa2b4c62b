"""The evaluator. It alone holds the labels, the future frames and the held-out split."""
