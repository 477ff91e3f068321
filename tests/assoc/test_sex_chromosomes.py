"""One coding of X, Y and MT in every unmatched method: single copies count 0 or 1, and sex is adjusted."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import bayesmclr as bm
from bayesmclr.analysed import with_conditioning
from bayesmclr.kinship import Kinship
from bayesmclr.kinship.descent import descent_factor
from tests.oracles import mixed as oracle
from tests.studies import assert_mean_square_is_one

MIXED = ("lmm", "lmm-score", "grammar", "mcp")
PEOPLE, AUTOSOMAL = 400, 3000


def stored(copies, haploid):
    """A file holds a single copy as 0 or 2."""
    return copies * np.where(haploid, 2, 1)


def cohort_of(rng, calls, chromosome, **samples):
    """The given variants, which come first, and null autosomal ones."""
    calls = np.vstack([calls, rng.binomial(2, 0.3, (AUTOSOMAL, calls.shape[1]))])
    names = [chromosome] * (len(calls) - AUTOSOMAL) + list(np.repeat(["1", "2"], AUTOSOMAL // 2))
    people = pd.DataFrame({"IID": range(calls.shape[1]), **samples})
    return bm.Cohort.from_arrays(calls, people, pd.DataFrame({"chromosome": names}))


def unrelated(cohort):
    return Kinship.from_matrix(cohort.samples, np.eye(len(cohort.samples)) / 2)


@pytest.mark.parametrize("chromosome", ["X", "Y", "MT"])
def test_the_score_test_is_the_dense_one_on_the_carriers(chromosome):
    rng = np.random.default_rng(0)
    sex = rng.choice(3, 150, p=[0.1, 0.5, 0.4])
    haploid = (sex == 1) | (chromosome != "X")
    copies = rng.binomial(np.where(haploid, 1, 2), 0.3, (4, 150)).astype(float)
    calls, wrong = stored(copies, haploid), np.flatnonzero(sex == 1)[:5]
    calls[0, wrong], copies[0, wrong] = 1, np.nan
    family = np.arange(150) // 5
    trait = 2 * (sex == 1) + 0.5 * copies[1] + rng.normal(size=30)[family] + rng.normal(size=150)
    cohort = cohort_of(rng, calls, chromosome, sex=sex, trait=trait)
    matrix = (np.eye(150) + (family == family[:, None])) / 4
    table = bm.screen(cohort, method="lmm-score", grm=Kinship.from_matrix(cohort.samples, matrix)).table[:4]

    used = {"X": sex > 0, "Y": sex == 1, "MT": sex >= 0}[chromosome]
    copies, haploid, trait = copies[:, used], haploid[used], trait[used]
    frequency = np.nansum(copies, axis=1) / (~np.isnan(copies) @ np.where(haploid, 1, 2))
    copies[0, np.isnan(copies[0])] = np.nanmean(copies[0, haploid])
    design = np.column_stack([haploid, ~haploid] if chromosome == "X" else [haploid]).astype(float)
    kinship = oracle.centred(matrix[np.ix_(used, used)])
    share = oracle.fit(kinship, design, trait, True)[0]
    weights = copies @ oracle.projection(oracle.covariance_at(share, kinship), design)
    assert table["beta"].to_numpy() == pytest.approx(weights @ trait / np.vecdot(weights, copies), abs=2e-3)
    assert table["effect_allele_frequency"].to_numpy() == pytest.approx(frequency)


@pytest.mark.parametrize("phenotype", ["status", "trait"])
@pytest.mark.parametrize("method", [*MIXED, "armitage", "gc"])
def test_null_variants_on_x_are_calibrated_when_the_sexes_differ(method, phenotype):
    rng = np.random.default_rng(1)
    male = rng.random(PEOPLE) < 0.5
    values = {
        "status": rng.binomial(1, np.where(male, 0.5, 0.1)),
        "trait": 2 * male + rng.normal(size=PEOPLE),
    }
    copies = rng.binomial(2 - male, rng.uniform(0.1, 0.9, (3000, 1)))
    cohort = cohort_of(rng, stored(copies, male), "X", sex=2 - male, **{phenotype: values[phenotype]})
    assert_mean_square_is_one(bm.screen(cohort, method=method).table["z"][:3000])


def test_mcp_is_calibrated_when_its_kinship_comes_mostly_from_x():
    rng = np.random.default_rng(5)
    male = rng.random(PEOPLE) < 0.5
    calls = stored(rng.binomial(2 - male, 0.1, (20_000, PEOPLE)), male)
    cohort = cohort_of(rng, calls, "X", sex=2 - male, status=rng.binomial(1, np.where(male, 0.3, 0.05)))
    assert_mean_square_is_one(bm.screen(cohort, method="mcp").table["z"][:20_000])


@pytest.mark.parametrize("sons", [1.0, 0.8, 0.0])
@pytest.mark.parametrize("method", MIXED)
def test_null_variants_on_x_are_calibrated_in_trios(method, sons):
    rng, trios = np.random.default_rng(2), 120
    son = rng.random(trios) < sons
    paternal, passed, kept = rng.binomial(1, 0.3, (3, 2000, trios))
    on_x = np.hstack([2 * paternal, passed + kept, np.where(son, 2 * passed, passed + paternal)])
    alleles = rng.binomial(1, 0.3, (2, 2, 6000, trios))
    autosomal = np.hstack([*alleles.sum(axis=1), alleles[:, 0].sum(axis=0)])
    samples = pd.DataFrame(
        {
            "FID": np.tile(np.arange(trios), 3),
            "IID": np.repeat(["f", "m", "c"], trios),
            "father": np.repeat(["", "", "f"], trios),
            "mother": np.repeat(["", "", "m"], trios),
            "sex": np.r_[np.repeat([1, 2], trios), 2 - son],
            "status": np.repeat([0, 0, 1], trios),
        }
    )
    variants = pd.DataFrame({"chromosome": np.repeat(["X", "1", "2", "3"], 2000)})
    cohort = bm.Cohort.from_arrays(np.vstack([on_x, autosomal]), samples, variants)
    assert_mean_square_is_one(bm.screen(cohort, method=method).table["z"][:2000])


@pytest.mark.parametrize("method", [*MIXED, "armitage"])
def test_effects_on_x_are_for_one_copy(method):
    rng = np.random.default_rng(3)
    male = rng.random(PEOPLE) < 0.5
    status = rng.binomial(1, np.where(male, 0.65, 0.2))
    trait = 2 * male + (own := rng.normal(size=PEOPLE))
    for column, values, log_odds in [("status", status, 0.5 * status), ("trait", trait, 0.3 * own)]:
        copies = rng.binomial(2 - male, expit(log_odds - 0.5), (300, PEOPLE))
        cohort = cohort_of(rng, stored(copies, male), "X", sex=2 - male, **{column: values})
        options = {"grm": unrelated(cohort)} if method in MIXED else {}
        beta = bm.screen(cohort, method=method, **options).table["beta"][:300]
        if column == "status":
            assert beta.mean() == pytest.approx(0.5, abs=4 * beta.sem())
        else:
            slopes = [np.linalg.lstsq(np.column_stack([x, male, ~male]), trait)[0][0] for x in copies]
            assert beta.to_numpy() == pytest.approx(slopes, abs=2e-3)


@pytest.fixture(scope="module")
def one_effect():
    """A trait that follows sex and the first variant, which is on X. Twenty people are of unknown sex."""
    rng = np.random.default_rng(4)
    male = rng.random(PEOPLE) < 0.5
    copies = rng.binomial(2 - male, 0.4, (1, PEOPLE))
    trait = 2 * male + 0.5 * copies[0] + rng.normal(0, 0.5, PEOPLE)
    sex = np.where(np.arange(PEOPLE) < 20, 0, 2 - male)
    cohort = cohort_of(rng, stored(copies, male), "X", sex=sex, trait=trait)
    return cohort, np.column_stack([copies[0], male, ~male])[20:], trait[20:]


@pytest.mark.parametrize("method", ["armitage", "lmm-score"])
def test_conditioning_on_x_adjusts_for_copies_and_sex(one_effect, method):
    cohort, design, trait = one_effect
    options = {"grm": unrelated(cohort)} if method in MIXED else {}
    scan = bm.screen(cohort, method=method, condition="v1", **options)
    slopes = [
        np.linalg.lstsq(np.column_stack([x[20:], design]), trait)[0][0]
        for x in cohort.genotypes.calls(np.arange(1, 6))
    ]
    assert scan.table["beta"][1:6].to_numpy() == pytest.approx(slopes, abs=1e-3)
    assert np.isnan(scan.table["z"][0])
    assert "20 people lacked a known sex" in scan.notes[0]


def test_conditioning_keeps_the_covariates(one_effect):
    cohort = one_effect[0]
    age = pd.DataFrame({"age": np.arange(PEOPLE)})
    table = with_conditioning(cohort, age, ["v3", "v1"])
    assert list(table)[:3] == ["age", "v3", "v1"]
    assert np.array_equal(table["v3"], cohort.genotypes.calls(np.array([2]))[0])
    assert np.array_equal(table.to_numpy()[20:, 2:], one_effect[1][:, :2])


def test_the_polygenic_model_has_the_same_coding(one_effect):
    cohort, design, trait = one_effect
    row = bm.posterior(cohort, model="polygenic", variants="v1").table.iloc[0]
    assert row["beta_mean"] == pytest.approx(np.linalg.lstsq(design, trait)[0][0], abs=0.02)


@pytest.mark.parametrize(
    ("inheritance", "with_son", "with_daughter"),
    [
        ("X", [0, 0.5, 1, 0.25], [0.5, 0.25, 0.25, 0.5]),
        ("MT", [0, 1, 1, 1], [0, 1, 1, 1]),
    ],
)
def test_a_family_has_the_textbook_kinship(inheritance, with_son, with_daughter):
    samples = pd.DataFrame(
        {"FID": "a", "IID": [*"fmsd"], "father": ["", "", "f", "f"], "mother": ["", "", "m", "m"]}
    ).assign(sex=[1, 2, 1, 2])
    factor = descent_factor(bm.Cohort.from_arrays(np.zeros((1, 4)), samples), inheritance).toarray()
    assert (factor @ factor.T)[2:] == pytest.approx(np.array([with_son, with_daughter]))
