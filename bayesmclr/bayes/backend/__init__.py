"""Compiling and sampling a model."""
