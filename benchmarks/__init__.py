"""Tasks, the model interface and the evaluator."""
