"""A verb that is given a screen answers the screen's question, and no other."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import bayesmclr as bm
from bayesmclr.bayes import Posterior, build_model, predictive_check, prior_sensitivity
from bayesmclr.likelihood.analysis import Analysis
from bayesmclr.likelihood.curves import interpolate
from tests.oracles.score import clogit_of_long_table
from tests.studies import draw_alleles, matched_study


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


def varied_study(seed, chromosome, siblings):
    """Trios and cases in strata of several shapes. v1 and v2 are linked, and both raise the risk."""
    rng = np.random.default_rng(seed)
    shapes = [(1, 0, 3)] * 120 + [(0, 1, 3)] * 120 + [(1, 1, 3)] * 20 + [(1, 0, 0)] * 60
    trios, cases, controls = np.sum(shapes, axis=0)
    haplotypes, frequency = np.array([[0, 1, 0, 1], [0, 0, 1, 1]]), np.array([0.4, 0.15, 0.2, 0.25])

    def draw(count, affected):
        weights = frequency * np.exp(affected * np.array([0.9, 0.4]) @ haplotypes)
        return haplotypes[:, rng.choice(4, count, p=weights / weights.sum())]

    sex = rng.integers(1, 3, trios + cases + controls)
    one_copy = np.split((sex == 1) & (chromosome == "X"), [trios, trios + cases])
    paternal, maternal, mothers_other = draw(trios, True), draw(trios, True), draw(trios, False)
    fathers_other = paternal if chromosome == "X" else draw(trios, False)

    def person(first, second, haploid):
        return np.where(haploid, 2 * first, first + second)

    genotypes = {
        "child": person(maternal, paternal, one_copy[0]),
        "father": paternal + fathers_other,
        "mother": maternal + mothers_other,
        "case": person(draw(cases, True), draw(cases, True), one_copy[1]),
        "control": person(draw(controls, False), draw(controls, False), one_copy[2]),
    }
    cohort, strata = matched_study(shapes, genotypes, chromosome=chromosome, sex=sex)
    if siblings:
        shared = rng.random((2, trios)) < 0.6
        second = person(
            np.where(shared[0], maternal, mothers_other),
            np.where(shared[1], paternal, fathers_other),
            one_copy[0],
        )
        samples = pd.concat([cohort.samples, cohort.samples[:80].assign(IID="sibling")])
        calls = np.hstack([cohort.genotypes.calls(np.arange(2)), second[:, :80]])
        cohort = bm.Cohort.from_arrays(calls, samples, cohort.variants)
        strata = bm.Strata.from_table(strata.table, cohort)
    people = cohort.samples
    age = rng.normal(0.5 * people["status"])
    covar = people[["FID", "IID"]].assign(age=age, site=rng.choice(["north", "south", "west"], len(people)))
    covar.loc[rng.random(len(people)) < 0.02, "age"] = np.nan
    return cohort, strata, covar


@given(
    seed=st.integers(0, 1000),
    chromosome=st.sampled_from(["1", "X"]),
    siblings=st.booleans(),
    adjusted=st.booleans(),
    condition=st.sampled_from([(), "v2"]),
    genotype_model=st.sampled_from(["multiplicative", "dominant", "recessive", "general"]),
    pseudo_controls=st.sampled_from(["complement", "all"]),
)
def test_every_verb_gives_the_screens_answer(
    tmp_path_factory, seed, chromosome, siblings, adjusted, condition, genotype_model, pseudo_controls
):
    options = {"condition": condition, "genotype_model": genotype_model, "pseudo_controls": pseudo_controls}
    cohort, strata, covar = varied_study(seed, chromosome, siblings)
    scan = bm.screen(cohort, strata, covar=covar if adjusted else None, **options)
    screened = scan.table.iloc[0]
    assume(screened["hit"] and not screened["flag"])
    beta, error, z = screened[["beta", "standard_error", "z"]]

    model = build_model(cohort, scan=scan, variants="v1", model="fixed")
    grid = np.linspace(0, 3, 3001)
    peak = grid[np.argmax(interpolate(model["curves"].get_value(), 0, grid))]
    assert peak == pytest.approx(beta, abs=0.1 * error)

    mapped = bm.finemap(cohort, region=f"{chromosome}:1-9M", scan=scan, joint_effects=False).table.iloc[0]
    assert mapped[["z", "neg_log_10_p_value"]].tolist() == pytest.approx(
        [z, screened["neg_log_10_p_value"]], rel=1e-4
    )
    assert mapped["pip"] > 0.9

    path = tmp_path_factory.mktemp("export") / "long.tsv"
    bm.export(path, cohort, scan, format="clogit", variants="v1")
    refitted = clogit_of_long_table(pd.read_csv(path, sep="\t"))
    # R does not know that affected siblings enrich each other, which the screen divides out.
    enrichment = next(Analysis.of(cohort, inherited=scan.settings).trusted(np.array([0]))).trust.enrichment[0]
    assert 1 <= enrichment < 1.15 if siblings else enrichment == 1
    assert refitted == pytest.approx((beta * enrichment, error * enrichment, z), rel=2e-3)


@pytest.fixture(scope="module")
def adjusted():
    cohort, strata, covar = varied_study(0, "1", siblings=False)
    return cohort, strata, covar, bm.screen(cohort, strata, covar=covar, condition="v2")


@pytest.mark.parametrize("verb", [bm.posterior, bm.finemap, build_model, prior_sensitivity])
def test_an_option_that_conflicts_is_refused(adjusted, verb):
    cohort, strata, covar, scan = adjusted
    conflicts = {
        "condition is v1, not v2": {"condition": "v1"},
        "condition is none": {"condition": ()},
        "covar gives other covariates": {"covar": covar.assign(age=covar["age"] ** 2)},
        "genotype_model is dominant": {"genotype_model": "dominant"},
        "batch_check is False": {"batch_check": False},
        "strata gives other strata": {"strata": bm.Strata.from_trios(cohort)},
    }
    for message, options in conflicts.items():
        with pytest.raises(bm.InputError, match=message):
            verb(cohort, **{"strata": strata, "scan": scan} | options)
    with pytest.raises(bm.InputError, match="covar is given"):
        verb(cohort, strata, scan=bm.screen(cohort, strata), covar=covar)


def test_the_same_options_in_another_form_are_no_conflict(adjusted, tmp_path):
    cohort, strata, covar, scan = adjusted
    covar[["FID", "IID", "site", "age"]][::-1].to_csv(tmp_path / "covar.csv", index=False)
    relabelled = bm.Strata(strata.table.assign(stratum="s" + strata.table["stratum"])[::-1])
    found = bm.finemap(
        cohort, relabelled, scan=scan, covar=tmp_path / "covar.csv", condition=["v2"], joint_effects=False
    )
    assert found.table["z"][0] == pytest.approx(scan.table["z"][0], rel=1e-4)


def test_results_of_different_questions_are_not_reported_together(adjusted, tmp_path):
    cohort, strata, _, scan = adjusted
    plain = bm.finemap(cohort, strata, "1:1-9M", joint_effects=False)
    with pytest.raises(bm.InputError, match=r"different questions.*FineMap.*covar is left out"):
        bm.report(tmp_path / "report.html", cohort, strata, scan, plain)
    with pytest.raises(bm.InputError, match="other strata"):
        bm.export(tmp_path, cohort, bm.Strata.from_trios(cohort), scan)


def test_checks_inherit_from_a_fit_and_a_saved_fit_names_nobody(adjusted, tmp_path):
    cohort, strata, covar, scan = adjusted
    fit = bm.posterior(cohort, scan=scan, model="fixed")
    inherited = predictive_check(fit, cohort, None, "v1").table
    assert inherited["tail_probability"].min() > 0.01
    with pytest.raises(bm.InputError, match="condition is none"):
        predictive_check(fit, cohort, strata, "v1", condition=())

    fit.save(tmp_path / "fit.nc")
    assert b"u399" not in (tmp_path / "fit.nc").read_bytes()
    saved = Posterior.load(tmp_path / "fit.nc")
    with pytest.raises(bm.InputError, match="Give them again, as covar="):
        predictive_check(saved, cohort, strata, "v1")
    pd.testing.assert_frame_equal(predictive_check(saved, cohort, strata, "v1", covar=covar).table, inherited)


def test_a_transmission_test_keeps_later_verbs_to_the_trios(adjusted):
    cohort, strata, *_ = adjusted
    scan = bm.screen(cohort, strata, method="tdt")
    row = bm.posterior(cohort, strata, scan, model="fixed").row("v1")
    assert row["beta_sd"] == pytest.approx(scan.table["standard_error"][0], rel=0.1)
