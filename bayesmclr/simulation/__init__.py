"""Simulated studies whose truth is known."""

from bayesmclr.simulation.study import Simulation, simulate

__all__ = ["Simulation", "simulate"]
