"""A verb that is given a screen answers the screen's question, and no other."""

import numpy as np
import pandas as pd
import pytest

import bayesmclr as bm
from bayesmclr.bayes import build_model
from tests.studies import draw_alleles, matched_study

pytestmark = pytest.mark.xfail(strict=True, reason="each verb builds the analysis for itself")


@pytest.fixture(scope="module")
def masked():
    """Two risk alleles that never share a haplotype, so that the weaker one looks protective alone."""
    rng = np.random.default_rng(8)
    haplotypes, frequency = np.array([[0, 1, 0], [0, 0, 1]]), np.array([0.3, 0.3, 0.4])

    def people(count, weights):
        return haplotypes[:, rng.choice(3, (2, count), p=weights / weights.sum())].sum(axis=1)

    genotypes = {"case": people(1500, frequency * np.exp([0, 1.3, 0.5])), "control": people(3000, frequency)}
    return matched_study([(0, 1, 2)] * 1500, genotypes)


def confounded(trios, cases):
    """The first variant is commoner in a group that most affected people, and few controls, belong to."""
    rng = np.random.default_rng(0)
    group = {
        "child": rng.random(trios) < 0.8,
        "case": rng.random(cases) < 0.8,
        "control": rng.random(1500) < 0.2,
    }

    def alleles(who):
        frequency = np.full((3, len(group[who])), 0.3)
        frequency[0, group[who]] = 0.6
        return draw_alleles(rng, frequency, frequency.shape)

    father, mother = alleles("child"), alleles("child")
    genotypes = {"child": father[0] + mother[0], "father": father.sum(axis=0), "mother": mother.sum(axis=0)}
    genotypes |= {who: alleles(who).sum(axis=0) for who in ("case", "control")}
    cohort, strata = matched_study([(1, 0, 5)] * trios + [(0, 1, 5)] * cases, genotypes)
    member = np.concatenate([group[who] for who in ("child", "case", "control", "child", "child")])
    return cohort, strata, cohort.samples[["FID", "IID"]].assign(group=member.astype(float))


def test_the_posterior_keeps_the_conditioning(masked):
    scan = bm.screen(*masked, condition="v1")
    row = bm.posterior(*masked, scan, model="fixed").row("v2")
    assert row["screen_beta"] == pytest.approx(0.5, abs=0.15)
    assert row["beta_mean"] == pytest.approx(row["screen_beta"], abs=0.02)


def test_the_posterior_keeps_the_covariates():
    cohort, strata, covar = confounded(trios=0, cases=300)
    scan = bm.screen(cohort, strata, covar=covar)
    row = bm.posterior(cohort, strata, scan, variants="v1", model="fixed").row("v1")
    assert row["beta_lower"] < 0 < row["beta_upper"]
    assert row["beta_mean"] == pytest.approx(row["screen_beta"], abs=0.03)


def test_fine_mapping_keeps_the_covariates():
    cohort, strata, covar = confounded(trios=0, cases=300)
    scan = bm.screen(cohort, strata, covar=covar)
    found = bm.finemap(cohort, strata, "1:1-9M", scan=scan, joint_effects=False)
    assert found.table["pip"].max() < 0.2


def test_the_batch_check_has_one_verdict():
    cohort, strata, covar = confounded(trios=300, cases=0)
    assert "batch" in bm.screen(cohort, strata).table["flag"][0]
    scan = bm.screen(cohort, strata, covar=covar)
    assert scan.table["flag"][0] == ""
    fit = bm.posterior(cohort, strata, scan, variants="v1", model="fixed", covar=covar)
    assert not any("batch check failed" in note for note in fit.notes)


def test_the_methods_name_the_adjustment(tmp_path):
    cohort, strata, covar = confounded(trios=300, cases=0)
    scan = bm.screen(cohort, strata, covar=covar)
    assert "was adjusted for" in bm.report(tmp_path / "report.html", cohort, strata, scan).read_text()


def test_draws_from_a_built_model_are_from_its_prior(masked):
    import pymc as pm

    model = build_model(*masked, variants="v1", model="joint", priors={"effect_scale": 0.4})
    draws = pm.draw(model["beta"], 2000, random_seed=0, mode="FAST_COMPILE")
    assert draws.mean() == pytest.approx(0, abs=4 * 0.4 / np.sqrt(2000))
    assert draws.std() == pytest.approx(0.4, rel=0.07)


def test_a_mans_x_counts_once_in_the_mixed_model():
    rng = np.random.default_rng(0)
    allele = rng.binomial(1, 0.4, 600)
    men = pd.DataFrame({"IID": range(600), "sex": 1, "trait": 0.5 * allele + rng.normal(0, 0.3, 600)})
    calls = np.vstack([2 * allele, rng.binomial(2, 0.4, (5, 600))])
    cohort = bm.Cohort.from_arrays(calls, men, pd.DataFrame({"chromosome": [*"X12345"]}))
    effects = [bm.screen(cohort, method=method).table["beta"][0] for method in ("armitage", "lmm")]
    assert effects == pytest.approx([0.5, 0.5], abs=0.08)
