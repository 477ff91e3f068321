"""Columns that only fit noise must change neither the size of the test nor the size of an effect."""

import numpy as np
import pandas as pd
import pytest

import bayesmclr as bm
from tests.studies import draw_genotypes, matched_study

DESIGNS = {
    "1:2": [(0, 1, 2)] * 200,
    "pairs": [(0, 1, 1)] * 300,
    "trios too": [(1, 0, 2)] * 100 + [(0, 1, 2)] * 100,
    "10:20": [(0, 10, 20)] * 20,
}
EFFECTS = np.repeat([0.3, 1.0, 0.0], [300, 100, 20_000])


def study(design, effects):
    rng = np.random.default_rng(0)
    frequency = rng.uniform(0.1, 0.5, (len(effects), 1))
    genotypes = draw_genotypes(rng, DESIGNS[design], len(effects), frequency, effects[:, None])
    cohort, strata = matched_study(DESIGNS[design], genotypes)
    people = cohort.samples[["FID", "IID"]]
    noise = people.join(pd.DataFrame(rng.normal(size=(len(people), 80))).add_prefix("x"))
    return cohort, strata, {"noise": noise, "sites": people.assign(site=rng.integers(0, 42, len(people)))}


@pytest.mark.parametrize(("design", "kind"), [*((design, "noise") for design in DESIGNS), ("1:2", "sites")])
def test_the_screen_stays_calibrated_and_effects_keep_their_size(design, kind):
    cohort, strata, tables = study(design, EFFECTS)
    table = bm.screen(cohort, strata, covar=tables[kind]).table
    null = table[EFFECTS == 0]
    assert 0.95 < np.mean(null["z"] ** 2) < 1.05
    assert np.mean(null["neg_log_10_p_value"] > 2) == pytest.approx(0.01, abs=4 * np.sqrt(0.01 / len(null)))
    for effect in (0.3, 1.0):
        beta, error = table.loc[effect == EFFECTS, ["beta", "standard_error"]].to_numpy().T
        assert beta.mean() == pytest.approx(effect, abs=4 * beta.std() / np.sqrt(len(beta)))
        assert np.mean(np.abs(beta - effect) < 1.96 * error) > 0.95 - 4 * np.sqrt(0.95 * 0.05 / len(beta))


def test_the_later_verbs_allow_for_it_too():
    cohort, strata, tables = study("1:2", np.array([0.9, 0.0, 0.0]))
    scan = bm.screen(cohort, strata, covar=tables["noise"])
    beta, error = scan.table.loc[0, ["beta", "standard_error"]]
    for model in ("fixed", "joint"):
        row = bm.posterior(cohort, scan=scan, variants="v1", model=model, priors={"effect_scale": 5}).row(
            "v1"
        )
        assert row["beta_mean"] == pytest.approx(beta, abs=0.25 * error)
        assert row["beta_sd"] == pytest.approx(error, rel=0.12)
