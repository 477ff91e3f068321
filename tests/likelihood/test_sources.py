"""The model of each source's errors, on studies with LD and known faults."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import bayesmclr as bm
from bayesmclr.likelihood.analysis import Analysis
from bayesmclr.likelihood.sources.errors import _PARAMETERS, _Estimates
from tests.borrowing import MISCALLED, by_population, genome_wide, hidden, miscalled_study
from tests.studies import assert_mean_square_is_one, draw_genotypes, matched_study


def test_the_correction_is_generalised_least_squares():
    """Against a regression on every person, with a term for each stratum and normal priors on the offsets."""
    rng = np.random.default_rng(0)
    shapes = [(1, 0, 3)] * 15 + [(0, 1, 2)] * 15 + [(0, 2, 1)] * 5
    genotypes = draw_genotypes(rng, shapes, 4, beta=0.5)
    cohort, strata = matched_study(shapes, genotypes)
    source = np.where(
        cohort.samples["FID"].str.startswith("t"), "a", rng.choice([*"abc"], len(cohort.samples))
    )
    cohort = replace(cohort, samples=cohort.samples.assign(source=source, source_declared=True))
    contrasts = Analysis.of(cohort, strata).contrasts()
    found, layout = contrasts.measure(np.arange(4)), contrasts.layouts[0]
    variances = np.array([0.02, 0.3, 0.0])

    design, terms = contrasts.design, contrasts.design.terms
    members = source[design.person[terms.rows], None] == [each.name for each in layout.sources]
    columns = np.column_stack([terms.is_case, np.eye(len(terms))[terms.member_of]])
    for variant, x in enumerate(design.tile(np.arange(4)).values[terms.rows].T):
        noise = found.spread[variant] * np.eye(len(x)) + members * variances @ members.T
        covariance = np.linalg.inv(columns.T @ np.linalg.solve(noise, columns))
        expected = (covariance @ columns.T @ np.linalg.solve(noise, x))[0] / np.sqrt(covariance[0, 0])
        one = found.take([variant])
        # The regression has one variance for all strata, so the score is given that one too.
        plain = layout.pattern(np.ones(len(layout.cells), bool)).covariance.sum(axis=2) * one.spread
        given = replace(one, covariance=plain[..., None]).given_checks(variances[:, None])
        assert given.score / np.sqrt(given.variance) == pytest.approx(expected, rel=1e-4)


def test_the_gradient_of_the_genome_wide_fit():
    rng = np.random.default_rng(1)
    estimates = _Estimates(
        "a", *(rng.normal(0, 0.1, 50) if k in (0, 2) else rng.uniform(0.01, 0.4, 50) for k in range(6))
    )
    values = {name: start + 0.1 for name, (start, _, _) in _PARAMETERS.items()}
    for name, slope in estimates._log_likelihood(values)[1].items():
        above, below = (
            estimates._log_likelihood(values | {name: values[name] + step})[0].sum() for step in (1e-5, -1e-5)
        )
        assert slope == pytest.approx((above - below) / 2e-5, rel=1e-4, abs=1e-6), name


@pytest.mark.parametrize("declared", [True, False])
@pytest.mark.parametrize("design", MISCALLED)
def test_miscalls_are_contradicted_and_effects_are_kept(design, declared):
    study, faulty, true = miscalled_study(design, seed=1, variants=3000, effects=25)
    cohort, strata = study.cohort if declared else hidden(study.cohort), by_population(study)
    table, trusting = (bm.screen(cohort, strata, batch_check=check).table for check in (True, False))
    assert genome_wide(trusting)[faulty].mean() > 0.8
    assert genome_wide(table)[faulty].mean() <= 0.05
    assert (table["support"][faulty] == "contradicted").mean() >= 0.95
    if declared:
        assert (table["suspect_source"][faulty] == "faulty").mean() >= 0.9
    found = true & genome_wide(trusting)
    assert found.sum() > 30
    assert (genome_wide(table) & (table["support"] == "checked"))[found].mean() > 0.9
    claimed = (table["beta"] / table["standard_error"]).abs()
    assert claimed[faulty & ~genome_wide(table)].max() < 5.45


def test_every_later_verb_distrusts_what_the_screen_does():
    study, faulty, _ = miscalled_study("no trios", seed=2, variants=1500, effects=2)
    cohort, strata = study.cohort, by_population(study)
    scan = bm.screen(cohort, strata)
    worst = scan.table.loc[scan.table["uncorrected_z"][faulty].abs().idxmax()]
    for model in ("hierarchical", "fixed", "joint"):
        row = bm.posterior(cohort, scan=scan, variants=worst["variant_id"], model=model).table.iloc[0]
        assert row["beta_lower"] <= 0 <= row["beta_upper"]
        assert row.get("artefact_probability", 1) > 0.99
    at = worst["base_pair_location"]
    region = f"{worst['chromosome']}:{at - 150_000}-{at + 150_000}"
    mapped = bm.finemap(cohort, region=region, scan=scan, joint_effects=False).table.set_index("variant_id")
    assert mapped.loc[worst["variant_id"], "flag"] == "batch"
    assert mapped.loc[worst["variant_id"], "pip"] < 0.1


def test_a_hit_that_nothing_could_check_says_so():
    shapes = [(0, 1, 2)] * 500
    genotypes = draw_genotypes(np.random.default_rng(3), shapes, 50, beta=np.r_[0.7, np.zeros(49)][:, None])
    cohort, strata = matched_study(shapes, genotypes)
    scan = bm.screen(cohort, strata)
    assert scan.hits()["support"].tolist() == ["unchecked"]
    assert "1 hit is unchecked" in " ".join(scan.notes)
    together = replace(cohort, samples=cohort.samples.assign(source_declared=True))
    assert bm.screen(together, strata).hits()["support"].tolist() == ["checked"]


@pytest.mark.parametrize("trios", [0, 300])
def test_imputed_controls_are_calibrated(trios):
    sources = {"public": {"controls": 1200, "imputed": 0.88, "panel": 150}}
    study = bm.simulate(
        trios=trios,
        cases=600 - trios,
        controls=1200,
        variants=12_000,
        spacing=3000,
        fst=0,
        sources=sources,
        seed=4,
    )
    scan = bm.screen(study.cohort, by_population(study))
    assert np.mean(scan.table["uncorrected_z"] ** 2) > 1.15
    # LD leaves about a fifth of these variants independent.
    assert np.mean(scan.table["z"] ** 2) == pytest.approx(1, abs=3 * np.sqrt(2 / 2400))
    assert [error["source"] for error in scan.settings.source_errors] == ["public"]
    assert scan.inflation_by_quality()["variants"].sum() == scan.table["z"].count()


def test_shifts_at_a_tenth_of_the_variants_make_no_hit():
    rng, shapes = np.random.default_rng(5), [(1, 0, 2)] * 300 + [(0, 1, 2)] * 600
    shift = (rng.random((8000, 1)) < 0.1) * rng.normal(0, 0.2, (8000, 1))
    cohort, strata = matched_study(shapes, draw_genotypes(rng, shapes, 8000, artefact=shift))
    table = bm.screen(cohort, strata).table
    assert (table["uncorrected_z"].abs() > 4.42).sum() > 20
    assert table["hit"].sum() <= 1
    assert_mean_square_is_one(table["z"])


@pytest.mark.parametrize("trios", [0, 50, 500])
def test_many_true_effects_are_not_taken_for_errors(trios):
    rng, shapes = np.random.default_rng(6), [(1, 0, 2)] * trios + [(0, 1, 2)] * (800 - trios)
    beta = (rng.random((5000, 1)) < 0.1) * rng.normal(0, 0.3, (5000, 1))
    cohort, strata = matched_study(shapes, draw_genotypes(rng, shapes, 5000, beta=beta))
    scan = bm.screen(cohort, strata)
    assert scan.settings.source_errors == ()
    assert (scan.table["flag"] == "batch").sum() <= 5


def test_affected_siblings_neither_raise_the_flag_nor_inflate_the_effect():
    study = bm.simulate(
        trios=0, sib_pairs=500, cases=0, controls=2000, variants=400, fst=0, effects=[0.4] * 200
    )
    table = bm.screen(study.cohort, by_population(study)).table[study.table["beta"] != 0]
    assert (table["flag"] == "batch").sum() <= 3
    assert table["beta"].mean() == pytest.approx(0.4, abs=4 * table["beta"].sem())


@pytest.mark.parametrize("chromosome", ["1", "X"])
def test_a_variant_that_the_controls_lack_gets_the_trios_test(chromosome):
    shapes = [(1, 0, 3)] * 300
    genotypes = draw_genotypes(np.random.default_rng(7), shapes, 20, beta=0.5)
    genotypes["control"][:10] = -1
    if chromosome == "X":  # Daughters, who each get their father's one allele.
        genotypes["father"] = 2 * (genotypes["child"] == 2).astype(np.int8)
    cohort, strata = matched_study(shapes, genotypes, chromosome=chromosome, sex=[2])
    columns = ["z", "beta", "standard_error", "neg_log_10_p_value"]
    alone = bm.screen(cohort, bm.Strata.from_trios(cohort)).table[columns][:10]
    np.testing.assert_allclose(bm.screen(cohort, strata).table[columns][:10], alone, rtol=1e-5)


def test_the_other_alleles_of_a_site_are_no_neighbours():
    """Two rare risk alleles make the common ones look protective, and no other common allele echoes that."""
    rng, shares = np.random.default_rng(8), np.array([0.3, 0.3, 0.3] + [0.005] * 20)
    risky = shares * np.where(shares < 0.1, 6, 1)
    pairs = np.vstack([rng.choice(23, (1500, 2), p=each / each.sum()) for each in (risky, shares)])
    people = pd.DataFrame({"IID": np.arange(3000), "status": np.repeat([1, 0], 1500)})
    site = pd.DataFrame({"variant_id": [f"allele{k}" for k in range(23)], "base_pair_location": 500})
    cohort = bm.Cohort.from_arrays((pairs == np.arange(23)[:, None, None]).sum(axis=2), people, site)
    table = bm.screen(cohort, bm.Strata.from_table(people.assign(stratum=1), cohort)).table
    assert table["hit"][:3].all() and (table["support"][:3] == "unchecked").all()


def in_batches(cohort, batches):
    """Each source's people dealt into batches."""
    number = (np.arange(len(cohort.samples)) % batches).astype(str)
    source = cohort.samples["source"] + np.where(cohort.samples["IID"].str.startswith("trio"), "", number)
    return replace(cohort, samples=cohort.samples.assign(source=source, source_declared=True))


@pytest.mark.parametrize("design", ["no trios", "50 trios", "cases typed apart"])
def test_batches_that_share_a_fault_do_not_clear_each_other(design):
    study, faulty, _ = miscalled_study(design, seed=3, variants=3000, effects=5)
    table = bm.screen(in_batches(study.cohort, 2), by_population(study)).table
    assert genome_wide(table)[faulty].mean() <= 0.05
    assert (table["suspect_source"][faulty] == "faulty0 + faulty1").mean() >= 0.8


def test_batches_of_one_imputation_are_corrected_together():
    sources = {"public": {"controls": 1600, "imputed": 0.8, "panel": 100}}
    people, genome = {"trios": 0, "cases": 1000, "controls": 1600}, {"variants": 6000, "spacing": 10_000}
    study = bm.simulate(**people, **genome, frequencies=(0.05, 0.95), sources=sources, seed=1)
    table = bm.screen(in_batches(study.cohort, 3), by_population(study)).table
    assert np.mean(table["uncorrected_z"] ** 2) > 2
    assert np.mean(table["z"] ** 2) == pytest.approx(1, abs=3 * np.sqrt(2 / 2000))
    never_imputed = study.cohort.genotypes.dosages(np.arange(6000))[:, 1000:].max(axis=1) == 0
    assert never_imputed.any() and not table["hit"][never_imputed].any()


def test_a_small_second_file_checks_nothing():
    sources = {"public": {"controls": 2000, "miscalls": 40}}
    study = bm.simulate(trios=0, cases=1000, controls=2000, variants=1500, sources=sources, seed=4)
    faulty = study.table["public_fault"] == "miscall"
    source = np.where(np.arange(len(study.cohort.samples)) % 100, "merged", "extra")
    cohort = replace(study.cohort, samples=study.cohort.samples.assign(source=source))
    table = bm.screen(cohort, by_population(study)).table[faulty]
    assert (table["support"][table["hit"]] != "checked").all() and table["hit"].any()


def test_conditioning_on_an_artefact_is_refused():
    study, faulty, _ = miscalled_study("no trios", seed=2, variants=1500, effects=2)
    names, strata = study.table["variant_id"], by_population(study)
    with pytest.raises(bm.InputError, match="shows an artefact in faulty"):
        bm.screen(study.cohort, strata, condition=names[faulty].iloc[0])
    assert bm.screen(study.cohort, strata, condition=names[~faulty].iloc[0]).table["z"].count() > 1400
