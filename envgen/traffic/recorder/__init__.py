"""The CARLA back end. `recording` keeps the episodes, `episode` drives one, and `server` lends the world."""
