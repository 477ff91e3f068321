import shlex

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

import bayesmclr as bm
from bayesmclr.cli import main
from bayesmclr.errors import InputError
from bayesmclr.io import read_cohorts
from bayesmclr.simulation import drawing, simulate, with_errors, with_sources

TWO_POPULATIONS = {"fst": 0.01, "affected_shares": [1, 1], "control_shares": [1, 1]}


def dosages_of(cohort):
    return cohort.genotypes.dosages(np.arange(len(cohort.variants)))


@pytest.fixture(scope="module")
def clean():
    options = {"spacing": 5000, "effects": [0.5] * 4, "untyped_effects": 0.5}
    return simulate(
        trios=100, sib_pairs=10, cases=50, controls=1000, variants=1502, **options, **TWO_POPULATIONS
    )


def public(clean, **faults):
    """A study whose controls have these faults, with their dosages and their true genotypes."""
    study = with_sources(clean, sources={"public": {"controls": 1000} | faults})
    people = study.cohort.samples["source"] == "public"
    observed, true = dosages_of(study.cohort), dosages_of(clean.cohort)
    np.testing.assert_array_equal(observed[:, ~people], true[:, ~people])
    return study, observed[:, people], true[:, people]


def test_sources_take_whole_families_and_change_no_genotype(clean):
    sources = {
        "a": {"trios": 40, "sib_pairs": 10},
        "b": {"cases": 50, "controls": 200},
        "c": {"controls": 700},
    }
    study = with_sources(clean, sources=sources)
    np.testing.assert_array_equal(dosages_of(study.cohort), dosages_of(clean.cohort))
    sizes = {name: len(cohort.samples) for name, cohort in study.cohorts().items()}
    assert sizes == {"simulated": 280, "a": 160, "b": 250, "c": 700}
    assert (study.cohort.samples.groupby("FID")["source"].nunique() == 1).all()


def test_miscalls_move_only_their_own_null_variants(clean):
    study, observed, true = public(clean, miscalls=40)
    bad = study.table["public_fault"] == "miscall"
    assert bad.sum() == 40
    np.testing.assert_array_equal(observed[~bad], true[~bad])
    np.testing.assert_allclose((observed - true).mean(axis=1) / 2, study.table["public_shift"], atol=0.03)
    np.testing.assert_allclose(study.table["public_shift"][bad].abs(), 0.15)
    assert study.table["marginal_beta"][bad].abs().max() < 0.05


def test_diffuse_shifts_have_the_spread_asked_for(clean):
    study, observed, true = public(clean, shifted=0.4, shift_sd=0.2)
    shifted = study.table["public_fault"] == "shift"
    change = logit(observed.mean(axis=1) / 2) - logit(true.mean(axis=1) / 2)
    assert shifted.sum() == 600
    assert (change[~shifted] == 0).all()
    assert change[shifted].mean() == pytest.approx(0, abs=0.03)
    assert change[shifted].std() == pytest.approx(0.2, abs=0.02)


def test_absent_variants_are_missing_and_not_in_the_sources_cohort(clean):
    study, observed, true = public(clean, absent=0.6)
    absent = study.table["public_fault"] == "absent"
    assert absent.sum() == 900
    assert np.isnan(observed[absent]).all()
    np.testing.assert_array_equal(dosages_of(study.cohorts()["public"]), true[~absent])


def test_dosages_are_calibrated_and_their_quality_is_told(clean):
    study, observed, true = public(clean, imputed=0.8)
    imputed = study.table["public_fault"] == "imputed"
    np.testing.assert_array_equal(observed[~imputed], true[~imputed])
    observed, true, truth = observed[imputed], true[imputed], study.table[imputed]
    bins = pd.DataFrame({"dosage": observed.ravel(), "true": true.ravel()})
    bins = bins.groupby((bins["dosage"] * 4).round()).mean()
    np.testing.assert_allclose(bins["dosage"], bins["true"], atol=0.08)
    r2 = [np.corrcoef(x, y)[0, 1] ** 2 if np.ptp(x) else 0 for x, y in zip(observed, true, strict=True)]
    np.testing.assert_allclose(truth["public_r2"], r2, atol=1e-3)
    assert np.quantile(r2, 0.05) < 0.8 < 0.95 < np.quantile(r2, 0.9)
    assert np.corrcoef(r2, truth["public_estimated_r2"])[0, 1] > 0.9
    # An error that was independent between people would give a mean square of 1.
    error = observed - true
    assert error.mean(axis=1).var() / error.var(axis=1).mean() * 1000 > 2


def test_a_panel_that_lacks_a_population_imputes_it_worse(clean):
    _, observed, true = public(clean, imputed=0.7, panel_lacks=2)
    error, population = ((observed - true) ** 2).mean(axis=0), clean.population[150:1150]
    assert error[population == 1].mean() > 1.3 * error[population == 0].mean()


def test_imputed_neighbours_inherit_a_miscall(clean):
    _, before, _ = public(clean, imputed=0.8)
    study, after, true = public(clean, imputed=0.8, miscalls=30)
    table, moved = study.table, (after - before).mean(axis=1) / 2
    miscalled, imputed = table["public_fault"] == "miscall", table["public_fault"] == "imputed"
    # Elsewhere only the errors of phase differ.
    assert np.abs(moved[~table["region"].isin(table["region"][miscalled])]).max() < 0.01
    # A neighbour in strong LD moves the way that its correlation with the miscalled variant points.
    r = np.corrcoef(true)[miscalled][:, imputed]
    inherited = (np.sign(r) * moved[imputed] / table["public_shift"][miscalled].to_numpy()[:, None])[
        r**2 > 0.5
    ]
    assert inherited.mean() > 4 * inherited.std() / np.sqrt(len(inherited))
    assert inherited.max() > 0.3


def test_hard_calls_are_the_dosages_near_a_whole_number(clean):
    _, dosages, _ = public(clean, imputed=0.7)
    study, calls, _ = public(clean, imputed=0.7, hard_calls=True)
    assert not study.cohort.genotypes.has_dosages
    sure = np.abs(dosages - dosages.round()) < 0.1005
    np.testing.assert_array_equal(calls, np.where(sure, dosages.round(), np.nan))


def test_threads_change_nothing(clean, monkeypatch):
    monkeypatch.setattr(drawing, "BLOCK_CELLS", 200_000)
    sources = {"families": {"trios": 100, "imputed": 0.5, "miscalls": 3, "shifted": 0.1, "absent": 0.1}}
    one, three = (with_sources(clean, sources=sources, threads=threads) for threads in (1, 3))
    np.testing.assert_array_equal(dosages_of(one.cohort), dosages_of(three.cohort))
    pd.testing.assert_frame_equal(one.table, three.table)


def test_the_command_writes_a_file_a_source_and_says_how_to_read_them(tmp_path, capsys):
    pytest.importorskip("cyvcf2")
    options = (
        "--trios 30 --sib-pairs 5 --cases 20 --controls 80 --variants 300 --spacing 5000 --missing-rate 0.01"
    )
    options += " --source kin:trios=30,imputed=0.5 --source public:controls=60,absent=0.2,miscalls=2"
    assert main(["simulate", "--out", str(tmp_path), *options.split()]) == 0
    *paths, _, pheno, _, _ = shlex.split(capsys.readouterr().out.splitlines()[-1])[2:]
    sources = {"kin": {"trios": 30, "imputed": 0.5}, "public": {"controls": 60, "absent": 0.2, "miscalls": 2}}
    size = {"trios": 30, "sib_pairs": 5, "cases": 20, "controls": 80, "variants": 300}
    study = bm.simulate(**size, spacing=5000, missing_rate=0.01, sources=sources)
    read = read_cohorts(*paths, pheno=pheno, cache=tmp_path / "cache")
    for written, expected in zip(read, study.cohorts().values(), strict=True):
        np.testing.assert_allclose(dosages_of(written), dosages_of(expected), atol=1e-4)
        assert written.variants["variant_id"].tolist() == expected.variants["variant_id"].tolist()
        assert written.roles["role"].tolist() == expected.roles["role"].tolist()


@pytest.mark.parametrize(
    ("sources", "message"),
    [
        ({"a": {"controls": 15}, "b": {"controls": 6}}, "take 21 controls, but the study has 20"),
        ({"a": {"miscalls": 1}}, "has nobody"),
        ({"a": {"controls": 5, "miscals": 1}}, "miscals"),
        ({"../a": {"controls": 5}}, "only letters"),
        ({"simulated": {"controls": 5}}, "another name"),
        ({"a": {"controls": 5, "miscalls": 51}}, "only 50"),
        ({"a": {"controls": 5, "absent": 1.5}}, "absent must be"),
        ({"a": {"controls": 5, "imputed": 0.5}}, "needs simulated LD"),
        ({"a": {"controls": 5, "hard_calls": True}}, "no meaning without imputed"),
    ],
)
def test_bad_sources_are_refused(sources, message):
    with pytest.raises(InputError, match=message):
        simulate(trios=2, cases=0, controls=20, variants=50, sources=sources)


def test_steps_that_would_lose_the_truth_are_refused(clean):
    study = with_sources(clean, sources={"a": {"cases": 5, "imputed": 0.5}})
    with pytest.raises(InputError, match="before imputation"):
        with_errors(study, error_rate=0.1)
    with pytest.raises(InputError, match="sources already"):
        with_sources(study, sources={"b": {"controls": 5}})
    with pytest.raises(InputError, match="panel_lacks is 3"):
        with_sources(clean, sources={"a": {"cases": 5, "imputed": 0.5, "panel_lacks": 3}})
