"""How often frequency resolves a strand wrongly, on real populations. Run with -s for the figures."""

import numpy as np
import pandas as pd
import pytest

from bayesmclr.io import read
from bayesmclr.qc.alleles import COMPLEMENTS, align_variants

ALLELES = ["effect_allele", "other_allele"]


def frequencies(cohort, people):
    calls = cohort.genotypes.take_people(people).calls(np.arange(len(cohort.variants)))
    return calls.clip(0).sum(axis=1) / (2 * (calls >= 0).sum(axis=1))


@pytest.mark.realdata
@pytest.mark.parametrize("population", ["TSI", "CHB", "YRI"])
def test_frequency_rarely_picks_the_wrong_strand(data, population):
    cohort = read(data / "hapmap3_founders/hapmap3_founders")
    labels = pd.read_csv(data / "hapmap3_founders/samples.tsv", sep="\t")["population"].to_numpy()
    first, second = (frequencies(cohort, labels == label) for label in ("CEU", population))
    # A third of the SNPs are relabelled A/T, so the truth is known, and half of all are flipped.
    palindromic, flipped = np.random.default_rng(0).random((2, len(first))) < [[1 / 3], [1 / 2]]
    ours = cohort.variants.copy()
    ours.loc[palindromic, ALLELES] = ["A", "T"]
    theirs = ours.copy()
    theirs.loc[flipped, ALLELES] = ours.loc[flipped, ALLELES].replace(COMPLEMENTS)

    alignment = align_variants(ours, theirs, reference_frequency=first, other_frequency=second)
    kept = palindromic & (alignment.rows >= 0)
    wrong = alignment.swap[kept].sum()
    print(f"CEU and {population}: {kept.sum()} of {palindromic.sum()} kept, {wrong} wrong")
    assert wrong <= 2 + 0.003 * kept.sum()
    if population == "TSI":
        assert kept[palindromic & (np.abs([first - 0.5, second - 0.5]) > 0.101).all(axis=0)].all()
