import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from bayesmclr.chromosomes import FEMALE, MALE
from bayesmclr.cohort import Cohort
from bayesmclr.errors import InputError
from bayesmclr.qc import MCLR_PAPER_FILTERS, quality_control
from bayesmclr.qc.significance import clearly_above, hardy_weinberg_p, two_rates_p
from bayesmclr.simulation import simulate
from tests.oracles.quality import mendel_error
from tests.qc.studies import Study, lost_people, lost_variants

NO_FILTERS = dict.fromkeys(
    ["min_person_call_rate", "min_variant_call_rate", "min_maf", "min_hwe_p", "wrong_sex"]
) | dict.fromkeys(["max_trio_mendel_rate", "max_variant_mendel_rate"])


def test_each_filter_takes_its_own_variant():
    cohort = simulate(trios=200, cases=400, controls=1000, variants=1000, fst=0).cohort
    calls, samples = cohort.genotypes.calls(np.arange(1000)), cohort.samples
    samples = samples.assign(source=np.where(samples["IID"].str.startswith("control"), "public", "ours"))
    public = np.flatnonzero(samples["source"] == "public")
    calls[0, public[:70]] = -1
    calls[1], calls[2] = 0, 2
    calls[1:3, public[:30]] = 1
    calls[3, public] = np.tile([0, 2, 0, 2, 1], 200)
    calls[4, public] = 1
    calls[5, 200:228] = -1
    calls[6, :200] = np.roll(calls[6, :200], 1)
    checked = quality_control(Cohort.from_arrays(calls, samples, cohort.variants))
    assert lost_variants(checked) == {"snp2": "rare", "snp3": "rare", "snp7": "Mendel errors"}
    assert dict(checked.variants.query("missing_in != ''")[["variant_id", "reason"]].to_numpy()) == {
        "snp1": "low call rate in public",
        "snp4": "out of Hardy-Weinberg equilibrium in public",
        "snp5": "out of Hardy-Weinberg equilibrium in public",
        "snp6": "differential missingness in ours (cases)",
    }


def test_strong_signals_stay():
    study = simulate(
        trios=600, cases=300, controls=3000, variants=600, fst=0, effects=[3, -3, 2], frequencies=(0.2, 0.8)
    )
    calls = study.cohort.genotypes.calls(np.arange(600))
    # A recessive disease, whose parents are all carriers; and an allele that only cases have.
    calls[0, :900], calls[0, 3900:] = 2, 1
    calls[1] = 0
    calls[1, 600:699] = 1
    checked = quality_control(Cohort.from_arrays(calls, study.cohort.samples, study.cohort.variants))
    assert lost_variants(checked) == {}
    assert checked.variants["minor_allele_frequency"][1] < 0.01


@pytest.mark.parametrize("fst", [0.02, 0.15])
def test_subpopulations_do_not_fail_hardy_weinberg(fst):
    shares = {"affected_shares": (1, 1), "control_shares": (1, 1)}
    cohort = simulate(trios=0, cases=0, controls=4000, variants=2000, fst=fst, **shares).cohort
    calls = cohort.genotypes.calls(np.arange(2000))
    counts = np.stack([(calls == copies).sum(axis=1) for copies in range(3)], axis=1)
    assert (hardy_weinberg_p(counts, 0, test_excess=True) < 1e-6).sum() > 10
    assert lost_variants(quality_control(cohort, min_maf=None, max_kinship=None)) == {}


def test_the_tests_equal_scipys():
    counts = np.array([[30, 40, 130]])
    expected = 200 * np.array([0.0625, 0.375, 0.5625])
    plain = stats.power_divergence(counts[0], expected, ddof=1, lambda_=0).pvalue
    assert hardy_weinberg_p(counts, 0, test_excess=True) == pytest.approx(plain, rel=1e-9)
    assert hardy_weinberg_p(counts, 0.5, test_excess=True) == 1
    table = stats.chi2_contingency([[90, 10], [295, 5]], correction=False, lambda_=0)
    assert two_rates_p(np.array([90]), 100, np.array([295]), 300) == pytest.approx(table.pvalue)
    events = np.arange(51)
    for rate in (0, 0.02, 1):
        assert (clearly_above(events, 50, rate) == (stats.binom.sf(events - 1, 50, rate) < 0.01)).all()


@pytest.mark.parametrize("chromosome", ["1", "XY", "X", "Y", "MT"])
@pytest.mark.parametrize("sex", [MALE, FEMALE])
def test_mendel_errors_equal_an_enumeration(chromosome, sex):
    trios = list(itertools.product([-1, 0, 1, 2], repeat=3)) * 17
    samples = pd.DataFrame({"FID": "f", "IID": list("cfm"), "father": ["f", "", ""], "mother": ["m", "", ""]})
    variants = pd.DataFrame({"chromosome": [chromosome] * len(trios)})
    cohort = Cohort.from_arrays(np.array(trios), samples.assign(sex=[sex, MALE, FEMALE]), variants)
    rates = quality_control(cohort, wrong_parents=None, max_kinship=None, **NO_FILTERS).variants
    expected = np.array([mendel_error(*trio, chromosome, sex == MALE) for trio in trios], dtype=float)
    np.testing.assert_array_equal(rates["mendel_error_rate"], expected)


def test_ploidy_follows_sex():
    study = Study(50, X=30, XY=10, Y=10, MT=10)
    study.crowd("control", 600)
    assert lost_variants(quality_control(study.cohort())) == {}
    calls, samples, variants = study.tables()
    men, women = samples["sex"] == MALE, samples["sex"] == FEMALE
    calls[50, :100:2] = 1
    calls[51, men], calls[51, women] = 0, np.tile([0, 1, 1, 2], 75)
    calls[52, women] = np.tile([0, 2], 150)
    checked = quality_control(Cohort.from_arrays(calls, samples, variants))
    assert lost_variants(checked) == {"v50": "low call rate", "v52": "out of Hardy-Weinberg equilibrium"}
    assert checked.variants["minor_allele_frequency"][51] == pytest.approx(300 / 900)


def test_y_stays_in_a_study_of_women():
    study = Study(50, Y=5)
    for number in range(50):
        study.add(f"woman{number}")
    assert lost_variants(quality_control(study.cohort())) == {}


def test_an_uncertain_dosage_is_not_missing():
    study = Study(1500)
    study.crowd("control", 400)
    calls, samples, variants = study.tables()
    dosages = calls.astype(float)
    dosages[(calls == 1) & (study.rng.random(calls.shape) < 0.6) & (np.arange(1500) < 700)[:, None]] = 0.75
    dosages[0, :60], dosages[::4, 399] = np.nan, np.nan
    checked = quality_control(Cohort.from_arrays(dosages, samples, variants))
    assert lost_variants(checked) == {"v0": "low call rate"}
    assert lost_people(checked) == {"control399": "low call rate"}
    frequency = dosages[1:, :399].mean(axis=1) / 2
    np.testing.assert_allclose(
        checked.variants["minor_allele_frequency"], np.minimum(frequency, 1 - frequency)
    )


def test_one_missing_call_in_a_tiny_source_costs_no_variant():
    study = Study(1000)
    study.crowd("control", 200)
    study.trio("one", source="b")
    study.calls["one_kid"][:10] = -1
    assert lost_variants(quality_control(study.cohort())) == {}


def test_the_papers_filters_are_stricter():
    study = Study(1000)
    study.crowd("control", 200)
    for number in range(4):
        study.calls[f"control{number}"][7] = -1
    assert lost_variants(quality_control(study.cohort())) == {}
    assert lost_variants(quality_control(study.cohort(), **MCLR_PAPER_FILTERS)) == {"v7": "low call rate"}


def test_losing_every_variant_names_the_filter():
    cohort = Cohort.from_arrays(np.zeros((5, 4), int), pd.DataFrame({"IID": list("abcd")}))
    with pytest.raises(InputError, match=r"all 5 variants: 5 rare \(min_maf\)"):
        quality_control(cohort)
