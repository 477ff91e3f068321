"""Small cohorts with known ancestry."""

import numpy as np
import pandas as pd

from bayesmclr.cohort import Cohort


def populations(sizes, fst, snps=3000, seed=0):
    """Allele counts (variants, people) of Balding-Nichols populations, and each person's population."""
    rng = np.random.default_rng(seed)
    ancestral = rng.uniform(0.15, 0.85, (snps, 1))
    shape = 1 / np.broadcast_to(fst, len(sizes)) - 1
    home = np.repeat(np.arange(len(sizes)), sizes)
    frequency = rng.beta(ancestral * shape, (1 - ancestral) * shape)[:, home]
    return (rng.random((2, *frequency.shape), dtype=np.float32) < frequency).sum(axis=0, dtype=np.int8), home


def cohort_of(counts, status=None, **variants):
    """Every other person is a case, unless `status` says otherwise. The map is a placeholder."""
    snps, people = counts.shape
    samples = pd.DataFrame({"IID": [f"p{number:05}" for number in range(people)]})
    samples["status"] = np.arange(people) % 2 if status is None else status
    defaults = {
        "variant_id": [f"rs{number}" for number in range(snps)],
        "chromosome": "1",
        "base_pair_location": np.arange(snps) + 1,
        "effect_allele": "A",
        "other_allele": "G",
    }
    return Cohort.from_arrays(counts, samples, pd.DataFrame(defaults | variants))


def with_ld(counts, copies, seed=0):
    """Each variant followed by `copies - 1` others that agree with it in nine people of ten."""
    rng = np.random.default_rng(seed)
    repeated = np.repeat(counts, copies, axis=0)
    return np.where(rng.random(repeated.shape) < 0.1, rng.permuted(repeated, axis=1), repeated)


def separation(values, first):
    """The difference between the means of those who are `first` and the rest."""
    return values[first].mean() - values[~first].mean()


def tag_rows(ancestry, cohort):
    return cohort.variant_positions(ancestry.tag_snps["variant_id"].tolist())
