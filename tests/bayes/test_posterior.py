"""The verb, its checks and its result."""

import subprocess
import sys
from dataclasses import replace

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest

import bayesmclr as bm
from bayesmclr import bayes
from bayesmclr.bayes.backend.compilation import Compiled
from bayesmclr.bayes.inference import pose
from bayesmclr.bayes.models.background import Background, mean_ld_score
from bayesmclr.bayes.result import CONTRACT
from bayesmclr.bayes.settings import FOLDER, Settings
from bayesmclr.likelihood.design import Design
from tests.bayes.studies import calls_of, rebuilt, study
from tests.studies import draw_genotypes, matched_study


def test_table_and_tree(fit):
    assert tuple(fit.table.columns[:8]) == CONTRACT
    assert fit.table["sound"].all()
    assert fit.idata["posterior"]["beta"].dims == ("chain", "draw", "variant")
    summary = az.summary(fit.idata, var_names="beta", ci_prob=0.95, round_to="none")
    ours = fit.table[["beta_mean", "beta_lower", "beta_upper", "ess_bulk"]][:2]
    np.testing.assert_allclose(ours, summary[["mean", "eti95_lb", "eti95_ub", "ess_bulk"]][:2], rtol=1e-6)


def test_artefacts_are_told_from_effects(screened, fit):
    assert (fit.table["artefact_probability"] > 0.5).tolist() == [False, False, True, True, False]
    assert (fit.table["association_probability"][:3] > 0.5).tolist() == [True, True, False]
    both, trios = (
        bm.posterior(screened[0], strata, variants="v4").row("v4")
        for strata in (screened[1], bm.Strata.from_trios(screened[0]))
    )
    assert both["beta_lower"] < 0.6 < both["beta_upper"]
    assert both["beta_mean"] == pytest.approx(trios["beta_mean"], abs=0.03)
    trusting = bm.screen(*screened[:2], batch_check=False)
    assert bm.posterior(*screened[:2], trusting, variants="v3").row("v3")["beta_mean"] > 0.3


def test_other_models_fall_back_on_transmissions(screened):
    cohort, strata, _ = screened
    guarded = bm.posterior(cohort, strata, variants="v3", model="fixed")
    trios = bm.posterior(cohort, bm.Strata.from_trios(cohort), variants="v3", model="fixed")
    columns = ["beta_mean", "beta_sd"]
    pd.testing.assert_frame_equal(guarded.table[columns], trios.table[columns], atol=0.01)
    assert "transmissions alone" in guarded.notes[0]


def test_a_flagged_variant_does_not_teach_the_prior(screened):
    cohort, strata, scan = screened
    # Trusting the controls shows the artefacts to the model as effects, so only the flags protect the prior.
    scan = replace(scan, settings=replace(scan.settings, batch_check=False))

    def share_of_large_effects(variants):
        weights = bm.posterior(cohort, strata, scan, variants=variants).idata["posterior"]["weights"]
        return float(np.log(weights[..., -3:].sum("scale")).mean())

    assert share_of_large_effects(["v3", "v4"]) == pytest.approx(
        share_of_large_effects(["v5", "v6"]), abs=0.07
    )


def test_the_seed_fixes_the_draws_whatever_the_threads(screened, fit):
    names = fit.table["variant_id"]
    again, other = (bm.posterior(*screened, variants=names, seed=seed, threads=1) for seed in (0, 1))
    assert again.idata["posterior"].equals(fit.idata["posterior"])
    assert not other.idata["posterior"].equals(fit.idata["posterior"])


def test_a_failed_fit_is_rerun_then_marked(screened):
    rescued = bm.posterior(*screened, variants="v1", model="fixed", draws=200, chains=2)
    assert rescued.table["sound"].all()
    assert "rerun" in rescued.notes[-1]
    failed = bm.posterior(*screened, variants="v1", model="fixed", draws=20, chains=2)
    assert not failed.table["sound"].any()
    assert failed.table.filter(regex="lower|upper").isna().all(axis=None)
    assert "FAILED" in repr(failed)
    assert failed.plot().get_legend().get_texts()[0].get_text() == "sampling failed"


def test_saved_whole(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    loaded = bayes.Posterior.load(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(loaded.table, fit.table)
    assert (loaded.notes, loaded.model) == (fit.notes, fit.model)
    assert loaded.idata.equals(fit.idata)
    assert loaded.plot_variant("v1").get_title() == "v1"
    assert len(loaded.plot_variant("v5").lines) == 3
    fit.save(tmp_path / "fit.tsv")
    with pytest.raises(bm.InputError, match="not a posterior"):
        bayes.Posterior.load(tmp_path / "fit.tsv")


def test_no_hits_needs_no_pymc(tmp_path):
    code = f"""
import sys, bayesmclr as bm
from bayesmclr.bayes import Posterior
fit = bm.posterior(bm.simulate(trios=5, cases=0, controls=0, variants=200).cohort)
fit.save(r"{tmp_path}/none.nc"), fit.save(r"{tmp_path}/none.tsv")
loaded = Posterior.load(r"{tmp_path}/none.nc")
assert loaded.table.empty and loaded.table.dtypes.equals(fit.table.dtypes) and "no hit" in loaded.notes[0]
repr(loaded), loaded.plot()
assert not {{"pymc", "arviz"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
    assert (tmp_path / "none.tsv").read_text().split()[:8] == list(CONTRACT)


def test_leads_go_first_when_hits_are_too_many(screened):
    cohort, strata, _ = screened
    calls = calls_of(cohort)[[0, 0, 0, 1, 1, 1]]
    linked = rebuilt(cohort, calls, chromosome=[1, 1, 1, 2, 2, 2], base_pair_location=[1, 2, 3] * 2)
    problem = pose(linked, strata, max_hits=2)
    assert sorted(problem.variant_ids) == ["v1", "v4"]
    assert "Of 6 hits, 2 were fitted" in problem.notes[0]


@pytest.mark.parametrize("copies", [1, 8])
def test_copies_of_a_variant_count_once(screened, copies):
    cohort, strata, _ = screened
    repeated = rebuilt(cohort, np.repeat(calls_of(cohort)[100:400], copies, axis=0))
    assert mean_ld_score(repeated, Design.of(repeated, strata)) == pytest.approx(copies, rel=0.08)


def test_confounding_is_divided_away_and_real_effects_are_not():
    rng = np.random.default_rng(2)
    noise = rng.normal(0, 0.08, 8000)

    def inflation(beta, shift):
        cohort, strata = study(rng, beta, trios=300, controls=3, shifts=(shift, 0))
        scan = bm.screen(cohort, strata, batch_check=False)  # The check would absorb the shifts first.
        assert scan.inflation > 1.4
        problem = pose(cohort, strata, scan, variants="v1")
        return Background.of(problem, np.array([0, 0.1]), np.zeros(8000, int)).inflation

    assert inflation(0 * noise, 1.4 * noise) > 1.3
    assert inflation(noise, 0) < 1.05


def test_annotation_groups_learn_their_own_priors():
    rng = np.random.default_rng(3)
    cohort, strata = study(rng, np.r_[rng.normal(0, 0.4, 200), np.zeros(800)], cases=300)
    scan = bm.screen(cohort, strata)
    groups = pd.DataFrame({"variant_id": cohort.variants["variant_id"][:200], "class": "coding"})
    fit = bm.posterior(cohort, strata, scan, variants=["v1", "v900"], effect_groups=groups)
    sizeable = fit.idata["posterior"]["weights"][..., 4:].sum("scale").mean(("chain", "draw"))
    assert sizeable.sel(effect_group="coding") > 0.7
    assert sizeable.sel(effect_group="unlisted") < 0.05
    by_frequency = bayes.build_model(cohort, strata, scan, effect_groups="frequency")
    assert by_frequency.coords["effect_group"] == ("5-20%", "20-50%")


def test_a_variant_is_not_dropped_from_its_group_for_a_space_in_the_name(screened, tmp_path):
    (path := tmp_path / "groups.txt").write_text("v1 coding\nv2 coding\nv3 splice site\nv4 other\n")
    with pytest.raises(bm.InputError, match="line 3: 3 values"):
        bayes.build_model(*screened, effect_groups=path)


def test_the_compiled_density_is_pymcs_own(screened):
    for names in (["v1"], ["v2", "v3"]):
        model = bayes.build_model(*screened, variants=names)
        compiled = Compiled(model)
        point = np.random.default_rng(0).normal(0, 0.3, compiled.size)
        values = compiled.values(point[None, None])
        named = {free.name: values[free.name][0, 0] for free in model.free_RVs}
        assert compiled.density(point)[0] == pytest.approx(model.compile_logp(mode="FAST_COMPILE")(named))


def test_models_that_differ_in_a_constant_are_compiled_apart():
    def slope(sigma):
        with pm.Model() as model:
            pm.Normal("x", 0, sigma)
        return Compiled(model).density(np.ones(1))[1][0]

    assert [slope(1.0), slope(2.0)] == [-1, -0.25]


def test_a_users_file_changes_only_what_it_holds(tmp_path):
    (tmp_path / "mine.toml").write_text(
        'model = "fixed"\n[prior]\neffect_scale = 0.1\n[sampler]\ndraws = 77\n'
    )
    settings = Settings.load(tmp_path / "mine.toml", chains=3)
    assert (settings.model, settings.prior) == ("fixed", {"effect_scale": 0.1, "degrees_of_freedom": 4})
    assert (settings.sampler["draws"], settings.sampler["chains"]) == (77, 3)


@pytest.mark.parametrize("name", bayes.MODELS)
def test_every_model_has_a_card_and_a_file_that_can_be_copied(name):
    assert Settings.load(FOLDER / f"{name}.toml") == Settings.load(name)
    assert (FOLDER / f"{name}.md").is_file()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "hierarchal"}, "neither a TOML file nor one of"),
        ({"model": __file__}, "cannot be read as TOML"),
        ({"priors": {"scale": 1}}, "Choose from: scales"),
        ({"priors": {"scales": [0.1]}}, "one weight a scale"),
        ({"priors": {"scales": [0.1], "weights": [1.5]}}, "less than 1"),
        ({"priors": {"level_spread": -1}}, "a positive number"),
        ({"chains": 1}, "from 2 to"),
        ({"variants": ["rs0"]}, "not among"),
        ({"variants": []}, "Name from 1"),
        ({"batch_check": False}, "batch_check is False, not True"),
        ({"inflation": 0.5}, "1 or more"),
        ({"effect_groups": pd.DataFrame({"id": ["x"], "group": ["y"]})}, "none of the"),
        ({"model": "fixed", "effect_groups": "frequency"}, "choose: hierarchical"),
        ({"model": "heterogeneity", "heterogeneity_by": "cluster"}, "needs the eigenmap"),
        ({"model": "joint", "variants": [f"v{k + 1}" for k in range(31)]}, "up to 30"),
    ],
)
def test_bad_options(screened, options, message):
    with pytest.raises(bm.InputError, match=message):
        bm.posterior(*screened, **options)


@pytest.mark.realdata
def test_a_candidate_region_keeps_its_effect(data):
    fit = bm.posterior(bm.read(data / "crohn_5q31" / "crohn_5q31.bed"))
    best = fit.row("IGR2063b_1")
    assert 0.8 < best["beta_mean"] / np.log(37 / 87) < 1
    assert best["beta_upper"] < 0
    assert "stays near the stated prior" in fit.notes[0]


def test_conditioning_reaches_the_posterior():
    shapes = [(1, 0, 0), (1, 0, 2), (0, 1, 2)] * 200
    causal, noise = (draw_genotypes(np.random.default_rng(k), shapes, 1, beta=0.8 * k) for k in (1, 0))
    proxy = {who: np.where(np.arange(x.shape[1]) % 4, x, noise[who]) for who, x in causal.items()}
    cohort, strata = matched_study(shapes, {who: np.vstack([causal[who], proxy[who]]) for who in causal})
    alone, given = (
        bm.posterior(cohort, strata, variants="v2", model="fixed", condition=other).row("v2")
        for other in ((), "v1")
    )
    assert alone["beta_lower"] > 0.3
    assert given["beta_lower"] < 0 < given["beta_upper"]
