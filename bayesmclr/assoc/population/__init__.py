"""Tests that compare unrelated people without matching them."""
