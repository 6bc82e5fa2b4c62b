"""Particles whose forces are chosen by rules that vary between environments."""

from envgen.particles.domain import Particles

__all__ = ["Particles"]
