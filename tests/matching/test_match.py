from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayesmclr as bm
from bayesmclr.cohort import Cohort
from bayesmclr.errors import InputError
from bayesmclr.matching import match
from bayesmclr.matching.distances import ibs_distances
from tests.oracles.matching import placed_study, three_clusters

DESIGNS = [
    {},
    {"caliper": None},
    {"caliper": 0},
    {"caliper": 0, "size_cost": 0},
    {"caliper": 1.5, "exact": "sex"},
    {"design": "pair"},
    {"design": "pair", "controls_per_case": 2, "caliper": 2},
    {"min_controls": 2, "max_controls": 3},
    {"max_controls": 2, "cases_first": True},
    {"closest_controls": 2, "caliper": None},
]


def line(affected, controls, **options):
    return placed_study(np.c_[affected], np.c_[controls], **options)


def sets(result):
    return sorted(" ".join(people) for _, people in result.table.groupby("stratum")["IID"])


def reasons(result):
    return dict(zip(result.set_aside["IID"], result.set_aside["reason"], strict=True))


@settings(max_examples=50)
@given(st.sampled_from(DESIGNS), st.integers(0, 3), st.integers(1, 12), st.booleans(), st.integers(0, 10**6))
def test_every_design_keeps_its_promises_in_any_order_of_people(options, axes, probands, ties, seed):
    rng = np.random.default_rng(seed)
    points = [side.round(0 if ties else 9) for side in three_clusters(15, 30, axes, seed)]
    cohort, ancestry = placed_study(*points, probands, sex=rng.integers(1, 3, 45))
    result = match(cohort, ancestry, solver="ortools", **options)

    assert sorted([*result.table["IID"], *result.set_aside["IID"]]) == sorted(ancestry.table["IID"])
    assert result.set_aside["reason"].ne("").all()
    shapes = result.shapes()
    affected, controls = shapes["probands"] + shapes["cases"], shapes["controls"]
    assert shapes.index.tolist() == list(range(1, len(shapes) + 1))
    assert shapes["probands"].sum() == probands and not shapes["cases"][controls == 0].any()
    if axes or not options.keys() <= {"caliper", "size_cost", "exact"}:
        assert shapes["probands"].max() == 1 and ((affected == 1) | (controls == 1)).all()
    else:
        assert (controls > 0).sum() <= (2 if "exact" in options else 1)
    ratio = options.get("controls_per_case", 1) if "design" in options else None
    most = ratio or options.get("max_controls") or options.get("closest_controls", 30)
    assert controls[controls > 0].between(ratio or options.get("min_controls", 1), most).all()
    assert not (
        result.distances["longest"] - 1e-12 > (np.inf if result.caliper is None else result.caliper)
    ).any()
    if "exact" in options:
        assert result.table.merge(cohort.samples).groupby("stratum")["sex"].nunique().max() == 1

    samples = cohort.samples.sample(frac=1, random_state=seed)
    shuffled = Cohort.from_arrays(np.zeros((1, len(samples))), samples)
    again = match(shuffled, replace(ancestry, table=ancestry.table[::-1]), solver="ortools", **options)
    assert again.table.equals(result.table) and again.set_aside.equals(result.set_aside)


@pytest.mark.parametrize("caliper", ["auto", None])
@pytest.mark.parametrize(("cases", "controls"), [(30, 100), (100, 30), (7, 7), (2, 3001)])
def test_people_at_one_place_get_strata_that_are_as_even_as_can_be(cases, controls, caliper):
    result = match(*placed_study(np.zeros((cases, 1)), np.zeros((controls, 1))), caliper=caliper)
    sizes = result.shapes().sum(axis=1)
    assert (len(sizes), sizes.sum()) == (min(cases, controls), cases + controls)
    assert np.ptp(sizes) <= 1


def test_one_population_is_one_stratum_unless_the_design_limits_it():
    study = placed_study(np.zeros((10, 0)), np.zeros((30, 0)), probands=4, sex=[1, 2] * 20)
    assert match(*study).shape_counts.to_numpy().tolist() == [[4, 6, 30, 1]]
    assert match(*study, exact="sex").shape_counts.to_numpy().tolist() == [[2, 3, 15, 2]]
    for limit in ({"design": "pair"}, {"max_controls": 3}, {"min_controls": 2}, {"closest_controls": 3}):
        assert len(match(*study, **limit).shapes()) == 10


@pytest.mark.parametrize("controls", [60, 7, 1])
def test_a_multiplex_family_keeps_a_small_stratum_in_one_population(controls):
    cohort = bm.simulate(trios=5, sib_pairs=10, cases=5, controls=controls, variants=50, fst=0).cohort
    shapes = match(cohort, bm.eigenmap(cohort, dims=0)).shapes()
    shared, small = shapes[shapes["cases"] > 0], shapes[shapes["cases"] == 0]
    assert shared.to_numpy().tolist() == [[5, 5, -(-controls // 2)]]
    assert small["probands"].tolist() == [1] * 20
    assert small["controls"].sum() == controls // 2 and small["controls"].max() <= 3


@settings(max_examples=25)
@given(st.sampled_from(DESIGNS), st.integers(0, 2), st.integers(0, 10**6))
def test_x_gets_strata_of_like_sex_and_the_autosomes_keep_theirs(options, axes, seed):
    sex = np.random.default_rng(seed).choice(3, 45, p=[0.1, 0.6, 0.3])
    cohort, ancestry = placed_study(*three_clusters(15, 30, axes, seed), 4, sex=sex)
    with_x = replace(cohort, variants=cohort.variants.assign(chromosome="X"))
    table = match(with_x, ancestry, **options).table
    assert table.drop(columns="x_stratum").equals(match(cohort, ancestry, **options).table)

    table = table.merge(cohort.samples)
    assert table.loc[table["sex"] == 0, "x_stratum"].isna().all()
    assert table.loc[(table["sex"] > 0) & (table["role"] == "proband"), "x_stratum"].notna().all()
    for _, members in table.groupby("x_stratum"):
        roles = members["role"].tolist()
        assert members["sex"].nunique() == 1
        assert roles == ["proband"] or 0 < roles.count("control") < len(roles)


def test_strata_for_x_cross_those_of_the_autosomes_and_survive_a_file(tmp_path):
    cohort, ancestry = line([0, 1, 9], [0, 1, 9], sex=[1, 2, 1, 2, 1, 2])
    cohort = replace(cohort, variants=cohort.variants.assign(chromosome="X"))
    made = match(cohort, ancestry, caliper=2)
    made.save(tmp_path / "strata.tsv")
    for strata in (
        made,
        bm.Strata.from_table(tmp_path / "strata.tsv", cohort),
        bm.Strata.from_table(made.table, cohort),
    ):
        assert sets(strata) == ["a0 c0", "a1 c1", "a2 c2"]
        assert sorted(strata.table.groupby("x_stratum")["IID"].agg(sorted)) == [["a0", "c1"], ["a1", "c0"]]


def test_the_seed_decides_ties():
    study = placed_study(np.zeros((10, 1)), np.zeros((30, 1)))
    assert sets(match(*study, seed=1)) == sets(match(*study, seed=1)) != sets(match(*study, seed=2))


def test_the_default_evens_out_what_least_distance_leaves_lopsided():
    study = line([0, 0.02, 10], [0.001, 0.002, 0.003, 0.019, 10])
    assert sets(match(*study, caliper=None)) == ["a0 c0 c1 c2", "a1 c3", "a2 c4"]
    assert sets(match(*study)) == ["a0 c0 c1", "a1 c2 c3", "a2 c4"]


def test_a_scarce_control_goes_to_the_case_and_not_the_proband():
    assert sets(match(*line([0, 0.2], [0.05], probands=1), caliper=1, size_cost=0.1)) == ["a0", "a1 c0"]
    assert sets(match(*line([0, 0.2], [0.05], probands=1), design="pair", caliper=1)) == ["a0", "a1 c0"]


def test_a_lone_proband_joins_cases_who_share_a_control():
    result = match(*placed_study(np.zeros((7, 1)), np.zeros((1, 1)), probands=2))
    assert result.shape_counts.to_numpy().tolist() == [[1, 0, 0, 1], [1, 5, 1, 1]]


def test_only_the_nearest_proband_stays_with_a_shared_control():
    assert sets(match(*line([3, 1, 2, 4], [0], probands=3), caliper=None)) == ["a0", "a1 a3 c0", "a2"]


def test_cases_first_leaves_probands_only_what_the_cases_cannot_take():
    study = line([0, 5], [0.1, 0.2, 4], probands=1)
    assert sets(match(*study, caliper=None, cases_first=True)) == ["a0", "a1 c0 c1 c2"]
    assert sets(match(*study, caliper=None, cases_first=True, max_controls=2)) == ["a0 c0", "a1 c1 c2"]


def test_the_automatic_caliper_does_not_spoil_many_pairs_to_make_one_more():
    study = line(np.arange(20.0), np.arange(20.0) + 1)
    automatic = match(*study, design="pair")
    assert (len(automatic.table), automatic.total_distance) == (38, 0)
    assert len(match(*study, design="pair", caliper=automatic.caliper).table) == 40


def test_a_pair_at_exactly_the_caliper_is_matched():
    assert match(*line([0.1, 0.7, 5.3], [0.4, 1.0, 5.6]), caliper=0.3).set_aside.empty


def test_closest_controls_trims_each_stratum():
    result = match(*line([0, 10], [3, 1, 2, 11]), caliper=None, closest_controls=2)
    assert (sets(result), reasons(result)) == (["a0 c1 c2", "a1 c3"], {"c0": "surplus control"})


def test_a_local_shortage_fills_some_cases_and_sets_the_rest_aside():
    result = match(*line([0, 1, 50], [0.1, 0.2, 0.8, 50, 50.1, 50.2]), min_controls=2, caliper=2)
    assert sets(result) == ["a0 c0 c1 c2", "a2 c3 c4 c5"]
    assert reasons(result) == {"a1": "too few controls left"}


def test_everyone_set_aside_has_the_right_reason():
    sex = [1, 1, 1, 1, 0, 2, 1, 1, 1]
    cohort, ancestry = line([99, 0, 9, 0, 0, 0], [0, -9, 0], probands=1, sex=sex)
    outlier = ancestry.table[ancestry.table["IID"] == "a3"][["FID", "IID"]].assign(reason="ancestry outlier")
    ancestry = replace(ancestry, table=ancestry.table.drop([3, 8]), set_aside=outlier)
    result = match(cohort, ancestry, caliper=1, exact="sex")
    assert sets(result) == ["a0", "a1 c0"]
    assert reasons(result) == {
        "a2": "nobody within the caliper",
        "a3": "ancestry outlier",
        "a4": "no value to match exactly on",
        "a5": "no exact match",
        "c1": "nobody within the caliper",
        "c2": "not on the eigenmap",
    }


def test_exact_matching_reads_a_covariate_table():
    covar = pd.DataFrame({"IID": ["c1", "c0", "a1", "a0"], "array": ["x", "y", "y", "x"]})
    result = match(*line([0, 5], [0, 5, 1]), caliper=None, exact=["array", "source"], covar=covar)
    assert (sets(result), list(reasons(result))) == (["a0 c1", "a1 c0"], ["c2"])


@pytest.mark.parametrize(("axes", "cases", "rank"), [(1, 50, 3), (20, 100, 1), (20, 50, 3), (20, 5, 4)])
def test_the_automatic_caliper_follows_its_definition(axes, cases, rank):
    points = np.random.default_rng(0).normal(size=(200, axes))
    points[:40] = points[40:80]
    gaps = np.sort(np.linalg.norm(points[:, None] - points, axis=2))[:, rank]
    expected = max(0.2 * points.var(axis=0).sum() ** 0.5, np.quantile(gaps, 0.95))
    assert match(*placed_study(points[:cases], points[cases:])).caliper == pytest.approx(expected)


def test_trios_alone_need_no_map():
    result = match(placed_study(np.zeros((3, 0)), np.zeros((0, 0)), probands=2)[0])
    assert (sets(result), reasons(result)) == (["a0", "a1"], {"a2": "nobody to compare with"})


def test_a_further_proband_of_a_family_stands_alone():
    cohort, ancestry = line([1, 0], [0, 1], probands=2)
    samples = cohort.samples.replace({"FID": {"a1": "a0"}}).drop_duplicates(["FID", "IID"])
    ancestry = replace(ancestry, table=ancestry.table.replace({"FID": {"a1": "a0"}}))
    assert sets(match(Cohort.from_arrays(np.zeros((1, 6)), samples), ancestry, caliper=None)) == [
        "a0 c0 c1",
        "a1",
    ]


def test_ibs_distance_is_the_mean_allele_difference_where_both_are_called():
    rng = np.random.default_rng(0)
    genotypes = np.where(rng.random((300, 9)) < 0.1, np.nan, rng.integers(0, 3, (300, 9)))
    genotypes[:250, 6:] = genotypes[:250, [2, 0, 1]]
    people = pd.DataFrame({"IID": list("abcdefghi"), "status": [1] * 3 + [0] * 6})
    variants = pd.DataFrame({"chromosome": ["1"] * 280 + ["X"] * 20})
    cohort = Cohort.from_arrays(genotypes, people, variants)
    expected = np.nanmean(np.abs(genotypes[:280, :, None] - genotypes[:280, None]), axis=0) / 2
    np.testing.assert_allclose(ibs_distances(cohort, np.arange(9)), expected, atol=1e-6)
    assert sets(match(cohort, distance="ibs", design="pair")) == ["a h", "b i", "c g"]


def test_threads_do_not_change_the_strata(monkeypatch):
    study = placed_study(*three_clusters(300, 900, 4))
    whole = match(*study, solver="ortools", threads=1)
    monkeypatch.setattr("bayesmclr.matching.neighbours.PAIRS_A_BLOCK", 50_000)
    assert match(*study, solver="ortools", threads=3).table.equals(whole.table)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"caliper": 0.5}, "2: nobody within the caliper.*Widen the caliper from 0.5"),
        ({"exact": "sex"}, "Relax exact"),
        ({"exact": "array"}, "no column 'array'"),
        (
            {"design": "pair", "controls_per_case": 2},
            "takes 4, but there are 3. Lower controls_per_case to 1",
        ),
        ({"min_controls": 2}, "Lower min_controls to 1"),
        ({"min_controls": 3, "max_controls": 2}, "Relax one of them"),
        ({"design": "pair", "max_controls": 2}, "Set controls_per_case"),
        ({"controls_per_case": 2}, "belongs to the pair design"),
        ({"max_controls": 0}, "whole number"),
        ({"caliper": -1}, "caliper must be"),
        ({"caliper": float("nan")}, "caliper must be"),
        ({"size_cost": "high"}, "size_cost must be"),
        ({"solver": "fast"}, "solver cannot be"),
    ],
)
def test_an_impossible_request_says_what_to_change(options, message):
    with pytest.raises(InputError, match=message):
        match(*line([0, 1], [5, 6, 7], sex=[1, 1, 2, 2, 2]), **options)


def test_a_study_that_cannot_be_matched_says_why(monkeypatch):
    cohort, ancestry = line([0, 1], [5])
    for study, options, message in [
        (line([], [1, 2]), {}, "no affected person"),
        (line([1, 2], []), {}, "nobody to compare the 2 cases with"),
        ((cohort,), {}, "needs an eigenmap"),
        ((cohort, replace(ancestry, table=ancestry.table.assign(FID="other"))), {}, "None of the 3 people"),
        ((cohort, ancestry), {"design": "pair"}, "Use the full design"),
        ((cohort,), {"distance": "ibs"}, "limited to 2 people"),
    ]:
        monkeypatch.setattr("bayesmclr.matching.distances.MOST_PEOPLE_FOR_IBS", 2)
        with pytest.raises(InputError, match=message):
            match(*study, **options)


def test_controls_are_not_borrowed_where_ancestry_cannot_be_mapped():
    cohort = bm.simulate(trios=10, cases=5, controls=30, variants=50).cohort
    cohort.samples["source"] = np.where(cohort.roles["role"] == "control", "public", "ours")
    strata = bm.match(cohort, bm.eigenmap(cohort))
    assert strata.table["role"].tolist() == ["proband"] * 10
    assert strata.set_aside["reason"].unique().tolist() == ["no ancestry map to match across cohorts"]
    assert len(bm.match(cohort, bm.eigenmap(cohort, dims=0)).table) == 45
    unrelated = cohort.exclude_samples(cohort.roles["role"].isin(["proband", "parent"]), "no trios")
    with pytest.raises(bm.InputError, match="--dims 0"):
        bm.match(unrelated, bm.eigenmap(unrelated))


def test_an_inset_has_a_caliper_of_its_own():
    near = np.linspace(0, 0.1, 30)
    cohort, ancestry = line([*near, *(near + 1), 100], [*near, 101])
    assert match(cohort, ancestry).set_aside.empty
    inside = ancestry.table["EV1"] < 50
    closer = replace(ancestry, table=ancestry.table.assign(inset=np.where(inside, "A", "none")))
    assert reasons(match(cohort, closer)).keys() == {f"a{number}" for number in range(30, 60)}
    assert match(cohort, closer, caliper=2).set_aside.empty
