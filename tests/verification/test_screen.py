"""Size and power of the default screen, scenario by scenario. Run with -s to see the figures."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import bayesmclr as bm
from tests.likelihood.test_saddlepoint import ratios_to_exact
from tests.likelihood.test_sibships import sibships_with_one_parent
from tests.studies import draw_alleles, draw_genotypes, matched_study, simulated, tilted

NULLS, REAL = 30_000, 1000
BETA = np.r_[np.zeros(NULLS), np.full(REAL, np.log(1.5))][:, None].astype(np.float32)
SHAPES = [(1, 0, 2)] * 300 + [(0, 1, 2)] * 150 + [(1, 0, 0)] * 100
GENOME_WIDE = -np.log10(5e-8)


def judge(name, table, real=None, *, two_sided=True, least_power=0.15, beta=None):
    """Print a scenario's figures. Its size may exceed the nominal one by four Monte Carlo errors at most."""
    real = BETA[:, 0] != 0 if real is None else np.asarray(real)
    null, found = table[~real].dropna(subset="z"), table[real]
    sizes = {level: (null["neg_log_10_p_value"] > -np.log10(level)).mean() for level in (0.05, 0.001)}
    inflation, power = (null["z"] ** 2).mean(), (found["neg_log_10_p_value"] > GENOME_WIDE).mean()
    figures = f"{inflation:.3f} | {sizes[0.05]:.4f} | {sizes[0.001]:.4f} | {power:.2f}"
    print(f"\n| {name} | {figures} | {found['beta'].mean():.3f} |")
    for level, size in sizes.items():
        assert size < level + 4 * np.sqrt(level / len(null))
    assert null["hit"].sum() <= 3
    assert not two_sided or abs(inflation - 1) < 4 * np.sqrt(2 / len(null))
    assert power > least_power
    assert beta is None or found["beta"].mean() == pytest.approx(beta, rel=0.05)


def screened(genotypes, shapes=SHAPES, **options):
    return bm.screen(*matched_study(shapes, genotypes), **options).table


def test_one_population():
    judge(
        "One population",
        screened(draw_genotypes(np.random.default_rng(1), SHAPES, len(BETA), beta=BETA)),
        beta=np.log(1.5),
    )


@pytest.mark.parametrize("structure", ["islands", "admixture", "cline"])
def test_structure_through_the_whole_chain(structure):
    study = bm.simulate(structure=structure, effects=[np.log(1.5)] * 150, seed=2)
    cohort = bm.quality_control(study.cohort)
    table = bm.screen(cohort, bm.match(cohort, bm.eigenmap(cohort))).table
    real = study.table["beta"][cohort.variants.index] != 0
    judge(f"Structure: {structure}", table, real, beta=np.log(1.5))
    assert 0.97 < (table["z"][~real.to_numpy()] ** 2).mean() < 1.03


@pytest.mark.parametrize("structure", ["islands", "admixture", "cline"])
def test_structure_in_linkage_disequilibrium(structure):
    study = bm.simulate(
        structure=structure, variants=80_000, spacing=30_000, effects=[np.log(1.5)] * 150, seed=2
    )
    cohort = bm.quality_control(study.cohort)
    table = bm.screen(cohort, bm.match(cohort, bm.eigenmap(cohort))).table.set_index(cohort.variants.index)
    truth = study.table.loc[table.index]
    real = truth["beta"] != 0
    # LD stops at a region's edge. Every fifth of the other regions' variants is all but independent.
    null = ~truth["region"].isin(truth.loc[real, "region"]) & (truth.index % 5 == 0)
    judge(f"Structure: {structure}, in LD", table[real | null], real[real | null], least_power=0.1)


def affected_from(rng, draw, risk, count):
    """Draw families' four alleles until `count` have an affected child, at each variant."""
    alleles = draw(count)
    waiting = np.ones(alleles.shape[1:], bool)
    while (rows := np.flatnonzero(waiting.any(axis=1))).size:
        fresh = draw(count, rows)
        taken = waiting[rows] & (rng.random(fresh.shape[1:]) < risk(fresh[0] + fresh[1], rows))
        alleles[:, rows] = np.where(taken, fresh, alleles[:, rows])
        waiting[rows] &= ~taken
    return alleles


def study_by_rejection(rng, draw, risk):
    trios, cases = affected_from(rng, draw, risk, 400), affected_from(rng, draw, risk, 150)
    return {
        "child": trios[0] + trios[1],
        "father": trios[0] + trios[2],
        "mother": trios[1] + trios[3],
        "case": cases[0] + cases[1],
        "control": np.add(*draw(900)[:2]),
    }


def independent_alleles(rng):
    return lambda count, rows=BETA: (rng.random((4, len(rows), count), dtype=np.float32) < 0.3).view(np.int8)


def test_inbreeding_among_the_affected_only():
    rng = np.random.default_rng(3)
    outbred = independent_alleles(rng)

    def cousins(count, rows=BETA):
        # First cousins share one pair of their four alleles by descent a quarter of the time: F = 1/16.
        alleles, pair = outbred(count, rows), rng.integers(0, 16, (len(rows), count), dtype=np.int8)
        for number, (his, hers) in enumerate([(0, 1), (0, 3), (2, 1), (2, 3)]):
            alleles[hers] = np.where(pair == number, alleles[his], alleles[hers])
        return alleles

    genotypes = study_by_rejection(rng, cousins, lambda copies, rows: np.exp(BETA[rows] * (copies - 2)))
    genotypes["control"] = np.add(*outbred(900)[:2])
    judge("Parents are first cousins; controls outbred", screened(genotypes), two_sided=False)


@pytest.mark.parametrize(("model", "copies_needed"), [("dominant", 1), ("recessive", 2)])
def test_dominance(model, copies_needed):
    rng = np.random.default_rng(4)
    effect = BETA * np.log(1.8 if model == "dominant" else 2.4) / np.log(1.5)
    genotypes = study_by_rejection(
        rng, independent_alleles(rng), lambda copies, rows: np.exp(-effect[rows] * (copies < copies_needed))
    )
    judge(f"{model.title()} truth, default model", screened(genotypes))
    judge(
        f"{model.title()} truth, {model} model", screened(genotypes, genotype_model=model), beta=effect.max()
    )
    judge(f"{model.title()} truth, general model", screened(genotypes, genotype_model="general"))


def test_controls_screened_for_a_common_disease():
    prevalence, risk = 0.2, tilted(0.3, BETA)
    healthy = (0.3 - prevalence * risk) / (1 - prevalence)
    rng = np.random.default_rng(5)
    genotypes = draw_genotypes(rng, SHAPES, len(BETA), beta=BETA)
    genotypes["control"] = np.add(*draw_alleles(rng, healthy, genotypes["control"].shape))
    judge("Controls screened, prevalence 20%", screened(genotypes))


def test_a_strong_covariate():
    rng = np.random.default_rng(6)
    covariate = rng.normal(np.repeat([1.5, 0], [550, 900]))
    frequency = expit(-0.85 + rng.normal(0, 0.15, BETA.shape) * covariate).astype(np.float32)
    passed = draw_alleles(rng, tilted(frequency[:, :550], BETA), (len(BETA), 550))
    father, mother = passed[..., :400] + draw_alleles(rng, frequency[:, :400], (len(BETA), 400))
    child, case = np.split(np.add(*passed), [400], axis=1)
    control = np.add(*draw_alleles(rng, frequency[:, 550:], (len(BETA), 900)))
    cohort, strata = matched_study(
        SHAPES, {"child": child, "case": case, "control": control, "father": father, "mother": mother}
    )
    table = bm.screen(cohort, strata, covar=strata.table[["FID", "IID"]].assign(c=covariate)).table
    judge("Confounding covariate, 1.5 SD apart", table, least_power=0.1, beta=np.log(1.5))


def test_linkage_among_affected_siblings():
    rng, families = np.random.default_rng(7), 400
    passed = draw_alleles(rng, tilted(0.3, BETA), (len(BETA), families))
    kept = draw_alleles(rng, 0.3, (len(BETA), families))
    second = np.where(rng.random(passed.shape, dtype=np.float32) < 0.75, passed, kept)
    controls = np.add(*draw_alleles(rng, 0.3, (len(BETA), 2 * families)))
    names = np.repeat(["first", "second", "father", "mother", "control", "another"], families)
    child = np.isin(names, ["first", "second"])
    people = pd.DataFrame({"FID": np.tile(np.arange(families), 6), "IID": names, "status": child * 1})
    people = people.assign(father=np.where(child, "father", ""), mother=np.where(child, "mother", ""))
    variants = pd.DataFrame({"base_pair_location": 2_000_000 * np.arange(1, len(BETA) + 1)})
    cohort = bm.Cohort.from_arrays(
        np.hstack([np.add(*passed), np.add(*second), *(passed + kept), controls]), people, variants
    )
    assert (bm.screen(cohort, method="tdt").table["z"][:NULLS] ** 2).mean() > 1.4
    strata = bm.Strata.from_table(
        people[np.isin(names, ["first", "control", "another"])].eval("stratum = FID"), cohort
    )
    judge("Sib pairs sharing 75% by descent", bm.screen(cohort, strata).table, least_power=0.02)


def test_parents_reconstructed():
    null, real = (
        sibships_with_one_parent(8, 600, count, beta) for count, beta in ((10_000, 0), (300, np.log(2)))
    )
    table = pd.concat([bm.screen(cohort, reconstruct_parents=True).table for cohort in (null, real)])
    judge("Fathers missing, reconstructed (risk 2)", table, np.arange(len(table)) >= 10_000, beta=np.log(2))


@pytest.mark.parametrize("shapes", [[(1, 0, 0)] * 1000, [(1, 0, 1)] * 1000], ids=["alone", "with controls"])
def test_genotyping_error_at_rare_alleles(shapes, request):
    rng = np.random.default_rng(9)
    beta = np.r_[np.zeros(15_000), np.full(500, np.log(6))][:, None]
    calls = draw_genotypes(rng, shapes, len(beta), frequency=0.01, beta=beta)
    wrong = {
        who: np.where(rng.random(x.shape, dtype=np.float32) < 0.005, np.abs(x - 1), x)
        for who, x in calls.items()
    }
    judge(
        f"0.5% miscalls at 1% frequency, trios {request.node.callspec.id} (risk 6)",
        screened(wrong, shapes),
        beta[:, 0] != 0,
        two_sided=False,
    )


@pytest.mark.parametrize(
    ("who", "lost"), [(["control"], 0.3), (["child", "father", "mother"], 0.1)], ids=["controls", "trios"]
)
def test_differential_missingness(who, lost, request):
    """At a tenth of the variants, one group loses heterozygous calls. Default QC comes first."""
    rng = np.random.default_rng(10)
    genotypes = draw_genotypes(rng, SHAPES, len(BETA), beta=BETA)
    rate = lost * rng.random(BETA.shape) * (rng.random(BETA.shape) < 0.1)
    for group in who:
        genotypes[group][
            (genotypes[group] == 1) & (rng.random(genotypes[group].shape, dtype=np.float32) < rate)
        ] = -1
    cohort, strata = matched_study(SHAPES, genotypes)
    cohort = bm.quality_control(cohort, relatives="keep")
    table = bm.screen(cohort, bm.Strata.from_table(strata.table, cohort)).table
    judge(
        f"Up to {lost:.0%} of {request.node.callspec.id}' heterozygotes missing",
        table,
        BETA[cohort.variants.index, 0] != 0,
    )


def test_far_tails_of_lopsided_strata():
    ratios, exact = ratios_to_exact(11, [(0, 1, 20)] * 50, 400, 0.01, (0.5, 3.0))
    print(
        f"\n{len(ratios)} tails down to {exact.min():.1e}: {ratios.min():.3f} to {ratios.max():.3f} of exact"
    )
    assert exact.min() < 3e-10
    assert np.abs(ratios - 1).max() < 0.1


def power_of(study, **options):
    return (bm.screen(*study, **options).table["neg_log_10_p_value"] > GENOME_WIDE).mean()


@pytest.mark.parametrize("artefact", [0.35, 0.5, -0.35])
def test_a_control_only_artefact(artefact):
    study = simulated(12, [(1, 0, 5)] * 1000, 4000, artefact=artefact)
    checked, trusting = power_of(study), power_of(study, batch_check=False)
    print(f"\nArtefact {artefact}: hits at {checked:.2%} of variants, {trusting:.1%} without the check")
    assert checked < 0.005 < 0.3 < trusting


def test_the_batch_check_costs_little_power():
    study = simulated(13, [(1, 0, 5)] * 1000, 4000, beta=np.log(1.38))
    checked, trusting = power_of(study), power_of(study, batch_check=False)
    print(f"\nPower {checked:.4f} with the batch check, {trusting:.4f} without")
    assert 0.3 < trusting < 0.9
    assert trusting - checked < 0.01


def test_the_complement_beats_three_pseudo_controls():
    shapes = [(1, 0, 1)] * 500
    real, null = simulated(14, shapes, 20_000, beta=np.log(1.5)), simulated(15, shapes, 30_000)
    recipes = {
        "default": {},
        "the paper's pseudo-controls": {"pseudo_controls": "all"},
        "default, normal tails": {"p_values": "normal"},
        "the paper's pseudo-controls, normal tails": {"pseudo_controls": "all", "p_values": "normal"},
    }
    power = {name: power_of(real, **options) for name, options in recipes.items()}
    inflation = [
        (bm.screen(*null, pseudo_controls=kind).table["z"] ** 2).mean() for kind in ("complement", "all")
    ]
    print(f"\nPower {power}; lambda {inflation}")
    assert abs(inflation[0] - 1) < 4 * np.sqrt(2 / 30_000)
    assert power["default"] > 1.7 * power["the paper's pseudo-controls"]
