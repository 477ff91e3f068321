"""The methods without strata, where a source lacks some variants."""

import numpy as np
import pytest

import bayesmclr as bm

PARTIAL, NO_CONTROLS, UNEVEN = slice(1500, 3000), slice(3000, 3050), slice(3050, 3100)


@pytest.fixture(scope="module")
def cohort():
    """Null variants in 60 cases and 60 controls of their own, and 480 borrowed controls."""
    sources = {"public": {"controls": 480}}
    whole = bm.simulate(trios=0, cases=60, controls=540, variants=3100, fst=0, sources=sources, seed=5).cohort
    calls, samples = whole.genotypes.calls(np.arange(3100)), whole.samples
    public = np.flatnonzero(samples["source"] == "public")
    calls[PARTIAL, public] = -1
    calls[NO_CONTROLS, samples["status"] == 0] = -1
    calls[UNEVEN, public[:220]] = -1
    return bm.Cohort.from_arrays(calls, samples, whole.variants)


@pytest.mark.parametrize("method", ["lmm", "lmm-score", "grammar", "mcp", "armitage", "pc", "eigenstrat"])
def test_null_variants_stay_null(cohort, method):
    z = bm.screen(cohort, method=method).table["z"].to_numpy()
    assert np.mean(z[PARTIAL] ** 2) == pytest.approx(1, abs=4 * np.sqrt(2 / 1500))
    assert np.isnan(z[NO_CONTROLS]).all()


def test_a_mixed_model_agrees_with_leaving_the_source_out(cohort):
    found = bm.screen(cohort, method="lmm").table
    alone = bm.screen(cohort.exclude_samples(cohort.samples["source"] == "public", "out"), method="armitage")
    assert np.corrcoef(found["z"][PARTIAL], alone.table["z"][PARTIAL])[0, 1] > 0.97
    assert found["beta"][PARTIAL].std() == pytest.approx(alone.table["beta"][PARTIAL].std(), rel=0.1)
    assert found["z"][UNEVEN].isna().all()


def test_a_source_that_lacks_the_conditioning_variant_sits_out(cohort):
    scan = bm.screen(cohort, method="lmm", condition=["snp2000"])
    assert scan.facts["people"] == "60 affected, 60 unaffected"
