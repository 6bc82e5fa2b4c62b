"""`bench check-model`: a short trial of a model, which names what is wrong with it."""
