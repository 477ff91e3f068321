"""Linkage disequilibrium: correlations between variants."""

import numpy as np

from bayesmclr.arrays import Floats, Ints
from bayesmclr.genotypes.view import Genotypes


def unit_rows(dosages: Floats) -> Floats:
    """Rows centred and of unit length, with 0 for no call, so that their products are correlations."""
    called = np.maximum((~np.isnan(dosages)).sum(axis=1, keepdims=True), 1)
    centred = np.nan_to_num(dosages - np.nansum(dosages, axis=1, keepdims=True) / called)
    return centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-9)


def r2_with(genotypes: Genotypes, lead: int, variants: Ints, most_people: int = 2000) -> Floats:
    """The squared correlation of `variants` with `lead`, in people taken evenly."""
    people = genotypes.shape[1]
    sample = genotypes.take_people(np.arange(0, people, -(-people // most_people)))
    first = unit_rows(sample.dosages(np.array([lead])))[0]
    blocks = sample.blocks(variants, cells=2**23)
    return np.concatenate([unit_rows(sample.dosages(block)) @ first for block in blocks]) ** 2
