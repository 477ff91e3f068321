from dataclasses import replace

import numpy as np
import pytest

import bayesmclr as bm
from bayesmclr.simulation import with_phenotype
from tests.bayes.calibration import assert_calibrated
from tests.bayes.polygenic_studies import binary, families, matched, quantitative
from tests.oracles import mixed as oracle


@pytest.mark.parametrize("replicate", [quantitative, binary, matched])
def test_ranks_are_uniform(replicate):
    assert_calibrated(replicate, 8)


def test_heritability_alone_has_the_posterior_that_quadrature_gives():
    cohort, kinship, counts = families()
    cohort = with_phenotype(cohort, heritability=0.5).cohort
    matrix, grid = oracle.centred(oracle.correlation_kinship(counts)), np.arange(0.01, 1, 0.02)
    y = cohort.samples["trait"].to_numpy()
    heights = np.array([oracle.log_likelihood(share, matrix, np.ones((150, 1)), y, True) for share in grid])
    mass = np.exp(heights - np.logaddexp.reduce(heights))
    fit = bm.posterior(cohort, model="polygenic", grm=kinship, variants=[])
    draws = fit.idata["posterior"]["heritability"].to_numpy()
    assert draws.mean() == pytest.approx(mass @ grid, abs=0.012)
    assert draws.std() == pytest.approx(np.sqrt(mass @ (grid - mass @ grid) ** 2), rel=0.07)
    assert "95% interval" in fit.notes[-1]


@pytest.mark.parametrize(
    ("model", "column", "message"),
    [
        ("polygenic", "status", "use polygenic-binary"),
        ("polygenic-binary", "trait", "use polygenic"),
        ("fixed", "status", "does not use grm"),
    ],
)
def test_the_wrong_model_is_refused(model, column, message):
    cohort, kinship, _ = families()
    cohort = replace(
        cohort, samples=cohort.samples.assign(**{column: np.arange(150) % (2 if column == "status" else 9)})
    )
    with pytest.raises(bm.InputError, match=message):
        bm.posterior(cohort, model=model, grm=kinship, variants=["snp1"])


def test_too_many_people_for_full_rank_are_refused_with_the_truncated_form():
    cohort = bm.simulate(trios=0, cases=1, controls=20_000, variants=2).cohort
    samples = cohort.samples.assign(status=np.nan, trait=np.arange(20_001.0))
    with pytest.raises(bm.InputError, match=r"limited to 20,000 people.*kinship_rank=100"):
        bm.posterior(replace(cohort, samples=samples), model="polygenic", variants=[])
