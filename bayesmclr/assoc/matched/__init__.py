"""Tests on the conditional likelihood of matched strata and trios."""
