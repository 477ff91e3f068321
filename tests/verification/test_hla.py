"""The HLA tests and allele intervals, on real types with simulated disease."""

import numpy as np
import pandas as pd
import pytest

import bayesmclr as bm
from tests.oracles.finemapping import matched_study


@pytest.mark.realdata
def test_pair_tests_hold_their_size_and_allele_intervals_cover(data):
    pool = bm.read_hla(data / "hla_1kg" / "1000G.EUR.Ggroup.hped")
    ids = pool.variants["variant_id"]
    kept = np.flatnonzero(ids.str.match(r"HLA_DRB1\*\d+:"))
    counts = pool.genotypes.calls(kept)
    counts, names = counts[:, (counts >= 0).all(axis=0)], ids.iloc[kept].str.removeprefix("HLA_DRB1*")
    group = pd.factorize(names.str[:2])[0]
    rng, alleles, pairs = np.random.default_rng(0), [], []
    for _ in range(40):
        beta = rng.normal(0, 0.4, group.max() + 1)[group] + rng.normal(0, 0.15, len(group))
        everyone = np.zeros(counts.shape[1])
        cohort, strata, _ = matched_study(
            counts, beta @ counts, everyone, rng, 600, 2, pool.variants.iloc[kept]
        )
        found = bm.finemap(cohort, strata, joint_effects=False, max_signals=1)
        truth = pd.Series(beta - beta @ counts.mean(axis=1) / 2, names.to_numpy())
        alleles.append(found.hla_alleles.assign(truth=found.hla_alleles["allele"].map(truth)))
        pairs.append(found.hla_pairs)
    alleles, pairs = pd.concat(alleles), pd.concat(pairs)
    covered = alleles["truth"].between(alleles["beta_lower"], alleles["beta_upper"]).mean()
    rare = alleles[alleles["frequency"] < 0.01]
    errors = [np.sqrt(((rare[name] - rare["truth"]) ** 2).mean()) for name in ("beta_mean", "beta")]
    size = (pairs["neg_log_10_p_value"] > -np.log10(0.05)).mean()
    print(f"\n{covered:.1%} of {len(alleles)} intervals cover")
    print(f"rare alleles' error is {errors[0]:.2f}, and alone {errors[1]:.2f}")
    print(f"{size:.1%} of {len(pairs)} null pairs have p < 0.05")
    assert 0.92 < covered < 0.99 and errors[0] < 0.6 * errors[1]
    assert abs(size - 0.05) < 3 * np.sqrt(0.05 * 0.95 / len(pairs))
