"""Regression and tail probabilities on plain arrays."""
