"""Simulators and datasets."""
