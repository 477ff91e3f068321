"""How far the controls are trusted at each variant."""

BATCH_LIMIT = 3.29
"""The batch check fails beyond this |z|: one null variant in a thousand."""
