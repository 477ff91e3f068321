"""Tests that allow for kinship."""
