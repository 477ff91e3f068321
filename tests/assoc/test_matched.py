from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayesmclr as bm
from bayesmclr.likelihood.design import Design
from bayesmclr.likelihood.score import ScoreTest
from tests.oracles.score import literal_z, subset_moments
from tests.studies import (
    assert_mean_square_is_one,
    draw_alleles,
    draw_genotypes,
    matched_study,
    simulated,
    spoiled,
)

MIXED = [(1, 0, 0), (1, 0, 3), (0, 1, 2), (0, 3, 1), (1, 2, 1), (0, 2, 3), (2, 0, 2)]
CODES = {"multiplicative": lambda x: x, "dominant": lambda x: x > 0, "recessive": lambda x: x > 1}


def untidy_study(seed, variants=6, repeats=2):
    rng = np.random.default_rng(seed)
    genotypes = draw_genotypes(rng, MIXED * repeats, variants, frequency=0.4)
    return matched_study(MIXED * repeats, spoiled(rng, genotypes, missing=0.1, wrong=0.1))


@given(st.integers(0, 999), st.sampled_from(list(CODES)), st.sampled_from(["complement", "all"]))
def test_z_equals_the_literal_definition(seed, model, pseudo_controls):
    cohort, strata = untidy_study(seed)
    found = bm.screen(cohort, strata, genotype_model=model, pseudo_controls=pseudo_controls).table["z"]
    np.testing.assert_allclose(found, literal_z(cohort, strata, CODES[model], pseudo_controls), atol=1e-5)


@given(st.integers(0, 999))
def test_nothing_depends_on_order_or_on_the_counted_allele(seed):
    cohort, strata = untidy_study(seed, repeats=6)
    rng = np.random.default_rng(seed)
    people, variants, swap = rng.permutation(len(cohort.samples)), rng.permutation(6), rng.random(6) < 0.5
    genotypes = cohort.genotypes.take_people(people).take_variants(variants, swap=swap)
    other = replace(
        cohort,
        samples=cohort.samples.iloc[people],
        variants=cohort.variants.iloc[variants],
        genotypes=genotypes,
    )
    before = bm.screen(cohort, strata).table.iloc[variants]
    after = bm.screen(other, bm.Strata(strata.table[::-1])).table
    for column in ("z", "family_z", "batch_z", "beta"):
        np.testing.assert_allclose(after[column] * np.where(swap, -1, 1), before[column], atol=1e-4)
    for column in ("neg_log_10_p_value", "standard_error"):
        np.testing.assert_allclose(after[column], before[column], atol=1e-4)


def test_the_table_is_the_same_on_any_number_of_threads():
    cohort, strata = simulated(0, MIXED * 8, 12_000)
    pd.testing.assert_frame_equal(
        *(bm.screen(cohort, strata, threads=n).table for n in (1, 3)), check_exact=True
    )


def test_family_z_is_the_tdt_and_batch_z_compares_complements_with_controls():
    shapes = [(1, 0, 2)] * 30
    genotypes = draw_genotypes(np.random.default_rng(3), shapes, 5)
    cohort, strata = matched_study(shapes, genotypes)
    table = bm.screen(cohort, strata).table
    transmitted, untransmitted = table["transmitted"], table["untransmitted"]
    assert (transmitted + untransmitted).tolist() == (
        (genotypes["father"] == 1) * 1 + (genotypes["mother"] == 1)
    ).sum(1).tolist()
    np.testing.assert_allclose(table["family_z"], literal_z(cohort, bm.Strata.from_trios(cohort)), atol=1e-6)
    complements = genotypes["father"] + genotypes["mother"] - genotypes["child"]
    controls = genotypes["control"].reshape(5, 30, 2)
    members = np.dstack([genotypes["child"], complements, controls])
    within = members.var(axis=2, ddof=1).mean(axis=1)
    difference = (complements - controls.mean(axis=2)).sum(axis=1)
    np.testing.assert_allclose(table["batch_z"], difference / np.sqrt(30 * 1.5 * within), atol=1e-5)
    np.testing.assert_allclose(
        table["effect_allele_frequency"],
        np.hstack([genotypes[who] for who in ("father", "mother", "control")]).mean(1) / 2,
    )


def test_dosages_equal_the_literal_definition():
    rng = np.random.default_rng(4)
    shapes = [(0, 1, 3), (0, 2, 3)] * 5
    genotypes = {
        who: rng.integers(0, 129, calls.shape) / 64 for who, calls in draw_genotypes(rng, shapes, 4).items()
    }
    genotypes["control"][:, ::7] = np.nan
    cohort, strata = matched_study(shapes, genotypes)
    design = Design.of(cohort, strata)
    scores = ScoreTest(design, design.terms, None).scores(np.arange(4))
    by_model = scores.score / np.sqrt(scores.information)
    np.testing.assert_allclose(by_model, literal_z(cohort, strata), atol=1e-5)
    np.testing.assert_allclose(bm.screen(cohort, strata).table["z"], scores.z, atol=1e-5)


@pytest.mark.parametrize("shape", [(1, 0, 0), (1, 0, 2)])
def test_uncertain_dosages_of_trios_are_calibrated(shape):
    rng = np.random.default_rng(5)
    calls = draw_genotypes(rng, [shape] * 200, 4000)
    dosages = {who: 0.8 * x + 0.4 * rng.random(x.shape) for who, x in calls.items()}
    assert_mean_square_is_one(bm.screen(*matched_study([shape] * 200, dosages)).table["z"])


def x_linked(seed, shapes, variants, beta=0.0):
    """Men are stored as 0 or 2. Their allele is more common than women's only if they are affected."""
    rng = np.random.default_rng(seed)
    trios, cases, controls = np.sum(shapes, axis=0)
    sex = rng.integers(1, 3, trios + cases + controls)
    risk = 0.3 * np.exp(beta) / (0.7 + 0.3 * np.exp(beta))
    paternal, maternal = draw_alleles(
        rng, np.repeat([risk, 0.3], [trios + cases, controls]), (variants, len(sex))
    )
    own = np.where(sex == 1, 2 * maternal, paternal + maternal)
    spare = draw_alleles(rng, 0.3, (variants, trios))
    father = 2 * np.where(sex[:trios] == 1, spare[0], paternal[:, :trios])
    genotypes = dict(
        zip(("child", "case", "control"), np.split(own, [trios, trios + cases], axis=1), strict=True)
    )
    genotypes |= {"father": father, "mother": maternal[:, :trios] + spare[1]}
    return matched_study(shapes, genotypes, chromosome="X", sex=sex)


def test_x_is_calibrated_and_estimates_the_effect_of_one_copy():
    shapes = [(1, 0, 4), (0, 1, 4), (1, 0, 0)] * 100
    null = bm.screen(*x_linked(6, shapes, 4000)).table
    for column in ("z", "family_z", "batch_z"):
        assert_mean_square_is_one(null[column])
    real = bm.screen(*x_linked(7, shapes, 600, beta=0.4)).table
    assert abs(real["beta"].mean() - 0.4) < 0.005 + 4 * real["beta"].sem()
    assert abs(real["batch_z"].mean()) < 4 / np.sqrt(600)
    assert null["effect_allele_frequency"].mean() == pytest.approx(0.3, abs=0.002)


@pytest.mark.parametrize(("chromosome", "carriers"), [("Y", [0, 2]), ("MT", [0, 1, 2, 3])])
def test_y_compares_men_and_mt_everyone_as_haploids(chromosome, carriers):
    calls = np.array([[2, 2, 0, 2]])
    cohort, strata = matched_study(
        [(0, 2, 2)], {"case": calls[:, :2], "control": calls[:, 2:]}, chromosome=chromosome
    )
    _, score, variance = subset_moments(calls[0, carriers] / 2, np.array(carriers) < 2)
    assert bm.screen(cohort, strata).table["z"].item() == pytest.approx(score / np.sqrt(variance))


def test_a_control_only_artefact_falls_back_on_the_trios():
    shapes = [(1, 0, 5)] * 1000
    cohort, strata = simulated(8, shapes, 200, artefact=0.5)
    checked, trusting = (bm.screen(cohort, strata, batch_check=check) for check in (True, False))
    assert (trusting.table["neg_log_10_p_value"] > 7.3).mean() > 0.9
    assert not checked.table["hit"].any()
    assert checked.table["flag"].str.contains("batch").all()
    assert abs(checked.table["beta"].mean()) < 4 * checked.table["beta"].sem()
    assert any("no batch check" in note for note in trusting.notes)


def test_miscalls_do_not_turn_rare_alleles_into_protective_hits():
    rng = np.random.default_rng(9)
    shapes = [(1, 0, 0)] * 3000
    calls = draw_genotypes(rng, shapes, 300, frequency=0.01)
    miscalled = {who: np.where((x == 0) & (rng.random(x.shape) < 0.01), 1, x) for who, x in calls.items()}
    cohort, strata = matched_study(shapes, miscalled)
    plain, guarded = (bm.screen(cohort, strata, method=method).table for method in ("tdt", "mclr"))
    assert plain["hit"].mean() > 0.5
    assert plain.loc[plain["hit"], "flag"].str.contains("undertransmitted").all()
    assert guarded["hit"].sum() <= 1
    assert abs(guarded["z"].mean()) < 4 / np.sqrt(300)
    assert_mean_square_is_one(guarded["beta"] / guarded["standard_error"])


def test_a_few_mendel_errors_count_against_the_signal_that_they_could_explain():
    """Nine mothers keep the allele, and five children have one from nowhere."""
    mother, child = np.repeat([[1, 0]], [9, 5], axis=1), np.repeat([[0, 1]], [9, 5], axis=1)
    study = matched_study([(1, 0, 0)] * 14, {"child": child, "father": 0 * child, "mother": mother})
    table = bm.screen(*study).table
    assert table["z"].item() == pytest.approx(-3)
    assert "mendel_errors" in table["flag"].item()
    assert table["neg_log_10_p_value"].item() < 0.3


@pytest.mark.parametrize("controls", [1, 4])
def test_a_strong_confounding_covariate_is_adjusted_for_with_trios(controls):
    rng = np.random.default_rng(10)
    trios, variants = 500, 6000
    covariate = rng.normal(np.repeat([1.5, 0], [trios, trios * controls]))
    frequency = np.clip(0.4 + rng.normal(0, 0.03, (variants, 1)) * covariate, 0.05, 0.95)
    passed, kept = (draw_alleles(rng, frequency[:, :trios], (variants, trios)) for _ in range(2))
    others = np.add(*draw_alleles(rng, frequency[:, trios:], (variants, trios * controls)))
    genotypes = {
        "child": np.add(*passed),
        "father": (passed + kept)[0],
        "mother": (passed + kept)[1],
        "control": others,
    }
    cohort, strata = matched_study([(1, 0, controls)] * trios, genotypes)
    assert (bm.screen(cohort, strata).table["uncorrected_z"] ** 2).mean() > 2
    table = bm.screen(cohort, strata, covar=strata.table[["FID", "IID"]].assign(c=covariate)).table
    assert_mean_square_is_one(table["z"])
    assert_mean_square_is_one(table["batch_z"])


def test_people_without_a_covariate_leave_and_their_proband_stands_alone():
    cohort, strata = simulated(11, [(1, 0, 2), (0, 1, 2)] * 10, 5)
    lacking = strata.table.index.isin([0, 10, 25])
    covar = strata.table[["FID", "IID"]].assign(constant=np.where(lacking, np.nan, 1.0))
    scan = bm.screen(cohort, strata, covar=covar)
    expected = bm.Strata.from_table(strata.table[~lacking], cohort)
    np.testing.assert_allclose(scan.table["z"], literal_z(cohort, expected), atol=1e-5)
    assert "3 people lacked a covariate and met no match." in scan.notes


def test_a_covariate_that_stands_for_status_is_refused():
    cohort, strata = simulated(12, [(0, 1, 2)] * 30, 5)
    with pytest.raises(bm.InputError, match="tell cases from controls"):
        bm.screen(cohort, strata, covar=strata.table[["FID", "IID"]].assign(array=strata.table["role"]))


def test_conditioning_removes_a_proxy_and_keeps_an_independent_effect():
    rng = np.random.default_rng(13)
    shapes = [(1, 0, 0), (1, 0, 2), (0, 1, 2)] * 300
    causal, other = (draw_genotypes(rng, shapes, 1, beta=0.7) for _ in range(2))
    noise = draw_genotypes(rng, shapes, 1)
    proxy = {who: np.where(np.arange(x.shape[1]) % 5, x, noise[who]) for who, x in causal.items()}
    cohort, strata = matched_study(
        shapes, {who: np.vstack([causal[who], proxy[who], other[who]]) for who in causal}
    )
    assert bm.screen(cohort, strata).table["hit"].all()
    table = bm.screen(cohort, strata, condition="v1").table
    assert np.isnan(table["z"][0])
    assert abs(table["z"][1]) < 3
    assert table["beta_lower"][2] < 0.7 < table["beta_upper"][2]


def test_the_general_model_is_calibrated_and_sees_overdominance():
    shapes = [(1, 0, 2), (0, 1, 3), (1, 0, 0)] * 150
    genotypes = draw_genotypes(np.random.default_rng(14), shapes, 5000, frequency=0.5)
    genotypes["case"][0] = 1
    could_be_heterozygous = (genotypes["father"][0] != genotypes["mother"][0]) | (genotypes["father"][0] == 1)
    genotypes["child"][0, could_be_heterozygous] = 1
    scan = bm.screen(*matched_study(shapes, genotypes), genotype_model="general")
    first, null = scan.table.iloc[0], scan.table[1:]
    assert first["hit"] and abs(first["z"]) < 3 and first["beta_heterozygote"] > 0.5
    assert_mean_square_is_one(null["dominance_z"])
    assert abs(np.corrcoef(null["z"], null["dominance_z"])[0, 1]) < 4 / np.sqrt(5000)
    assert abs((null["neg_log_10_p_value"] > 1).mean() - 0.1) < 4 * np.sqrt(0.09 / 5000)


def test_parent_of_origin_ignores_a_main_effect_and_sees_imprinting():
    rng = np.random.default_rng(15)
    shapes = [(1, 0, 0)] * 600
    genotypes = draw_genotypes(rng, shapes, 2000, beta=0.3)
    passed = draw_alleles(rng, np.array([0.8, 0.3])[:, None, None], (1, 600))
    genotypes["father"][:1], genotypes["mother"][:1] = passed + draw_alleles(rng, 0.3, (1, 600))
    genotypes["child"][:1] = np.add(*passed)
    table = bm.screen(*matched_study(shapes, genotypes), parent_of_origin=True).table
    assert table["origin_z"][0] > 4
    assert_mean_square_is_one(table["origin_z"][1:])


def test_structure_is_removed_and_effects_are_unbiased():
    study = bm.simulate(trios=250, cases=100, controls=1000, variants=8000, effects=[0.4] * 150, seed=16)
    table = bm.screen(study.cohort, bm.match(study.cohort, bm.eigenmap(study.cohort))).table
    causal = study.table["beta"] != 0
    assert_mean_square_is_one(table["z"][~causal])
    assert abs(table["beta"][causal].mean() - 0.4) < 4 * table["beta"][causal].sem()


def test_a_variant_with_no_information_is_untested_not_null():
    calls = {"case": np.array([[1, 1], [-1, -1]]), "control": np.array([[1, 1], [0, 2]])}
    cohort, strata = matched_study([(0, 1, 1)] * 2, calls)
    table = bm.screen(cohort, strata).table
    assert table[["z", "beta", "neg_log_10_p_value"]].isna().all(axis=None)
    assert not table["hit"].any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"genotype_model": "additive"}, "Choose from"),
        ({"condition": "rs1"}, "'rs1' is not among"),
        ({"residual_axes": 2}, "needs the eigenmap"),
        ({"parent_of_origin": True}, "needs trios"),
        ({"method": "tdt"}, "nobody to compare"),
    ],
)
def test_options_that_cannot_work_name_the_cause(options, message):
    with pytest.raises(bm.InputError, match=message):
        bm.screen(*simulated(17, [(0, 1, 1)] * 5, 3), **options)


def test_what_a_covariate_shares_within_strata_changes_nothing():
    cohort, strata = simulated(1, [(0, 1, 4), (1, 0, 3)] * 40, 12, beta=np.linspace(0, 1.5, 12)[:, None])
    people = strata.table
    close = np.random.default_rng(1).normal(size=len(people)) + (people["role"] != "control")
    near, far = (
        bm.screen(cohort, strata, covar=people[["FID", "IID"]].assign(age=close + apart)).table
        for apart in (0, 50 * people["stratum"].astype(int))
    )
    for column in ("z", "neg_log_10_p_value", "beta", "standard_error"):
        assert far[column].to_numpy() == pytest.approx(near[column].to_numpy(), rel=1e-3, abs=1e-3)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_covariate_that_marks_one_control_in_thousands_only_removes_that_control(sign):
    cohort, strata = simulated(2, [(0, 1, 3)] * 4000, 2, beta=np.array([[0], [0.3]]))
    people = strata.table[["FID", "IID"]]
    marked = people.assign(odd=sign * (people.index == people.index[-1]))
    found = bm.screen(cohort, strata, covar=marked).table
    expected = bm.screen(cohort, bm.Strata(strata.table[:-1])).table
    for column in ("z", "beta", "standard_error"):
        assert found[column].to_numpy() == pytest.approx(expected[column].to_numpy(), abs=1e-4)


def with_relatives(cohort, changes):
    """The same genotypes, with the ID and parents of some rows replaced."""
    samples = cohort.samples.copy()
    for row, values in changes.items():
        samples.loc[row, ["FID", "IID", "father", "mother"]] = values
    return bm.Cohort.from_arrays(cohort.genotypes.calls(np.arange(len(cohort.variants))), samples)


@pytest.mark.parametrize("parents", [("t0", "father", "mother"), ("other", "a", "b")])
def test_one_pair_of_siblings_does_not_silence_large_strata(parents):
    cohort, strata = simulated(3, [(2, 150, 200)] * 2, 3, beta=0.8)
    family, father, mother = parents
    rows = [300] if family == "t0" else [5, 300]
    related = with_relatives(cohort, {row: [family, f"sibling{row}", father, mother] for row in rows})
    table = related.samples.loc[:703, ["FID", "IID"]].assign(stratum=strata.table["stratum"])
    scan = bm.screen(related, bm.Strata.from_table(table, related))
    assert scan.table["z"].to_numpy() == pytest.approx(bm.screen(cohort, strata).table["z"], rel=0.05)
    assert any("count as unrelated" in note for note in scan.notes) == (family == "other")


def test_an_allele_in_one_sibship_has_no_vanishing_standard_error():
    people = pd.DataFrame({"FID": "f", "IID": [*"abcdmw"], "status": [1, 1, 1, 1, 0, 0]})
    people = people.assign(father=[*"mmmm00"], mother=[*"wwww00"])
    row = bm.screen(bm.Cohort.from_arrays(np.array([[1, 1, 1, 0, 1, 0]]), people)).table.iloc[0]
    assert (row["beta"], row["standard_error"]) == pytest.approx((np.log(3), np.sqrt(4 / 3)), rel=0.02)


def test_the_notes_count_who_is_lost_to_conditioning_and_to_unknown_sex():
    shapes = [(0, 1, 3)] * 30
    genotypes = draw_genotypes(np.random.default_rng(4), shapes, 3)
    genotypes["control"][0, :25] = -1
    cohort, strata = matched_study(shapes, genotypes, chromosome=["1", "1", "X"], sex=[0])
    notes = " ".join(bm.screen(cohort, strata, condition="v1").notes)
    assert "25 of 120 people lack a call" in notes
    assert "Nobody can be compared at the 1 variant on X" in notes


def test_spouses_from_control_trios_count_as_unrelated():
    cohort = bm.simulate(trios=100, cases=60, controls=0, variants=200, fst=0).cohort
    healthy = cohort.samples["status"].mask(cohort.roles["role"].isin(["proband", "parent"]), 0.0)
    couples = bm.Cohort(cohort.samples.assign(status=healthy), cohort.variants, cohort.genotypes)
    strangers = bm.Cohort(couples.samples.assign(father="", mother=""), cohort.variants, cohort.genotypes)
    people = couples.table.query("role in ['case', 'control']").sort_values("role")[["FID", "IID"]]
    table = people.assign(stratum=np.arange(len(people)) % 60)
    scan, expected = (bm.screen(group, bm.Strata.from_table(table, group)) for group in (couples, strangers))
    assert scan.notes == expected.notes
    assert np.allclose(scan.table["z"], expected.table["z"])
