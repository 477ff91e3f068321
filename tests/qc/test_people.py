import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bayesmclr.chromosomes import FEMALE, MALE
from bayesmclr.cohort import Cohort
from bayesmclr.errors import InputError
from bayesmclr.qc import quality_control
from tests.qc.studies import Study, lost_people, lost_variants, people


@pytest.fixture
def study():
    study = Study(X=300)
    study.crowd("control", 60)
    study.trio("one", MALE)
    study.trio("two")
    return study


def child_of(study, name):
    return study.genome(mother=study.calls[name].clip(0))


def test_a_clean_study_loses_nobody(study):
    cohort = study.cohort()
    before = cohort.samples.copy()
    checked = quality_control(cohort)
    assert lost_people(checked) == {}
    pd.testing.assert_frame_equal(checked.samples[list(before)], before)
    pd.testing.assert_frame_equal(cohort.samples, before)


def test_people_are_not_blamed_for_variants_that_their_source_lacks(study):
    study.crowd("public", 30, source="b")
    for number in range(30):
        study.calls[f"public{number}"][:2000] = -1
    study.calls["control3"][::8] = -1
    checked = quality_control(study.cohort())
    assert lost_people(checked) == {"control3": "low call rate"}
    table = checked.variant_table.set_index("variant_id").loc[[f"v{k}" for k in range(2000)]]
    assert set(table.loc[table["reason"] != "rare", "missing_in"]) == {"b"}


def test_contamination_goes_but_minorities_admixture_and_inbreeding_stay(study):
    study.frequency[:] = study.rng.beta(0.8, 2.5, len(study.frequency))
    study.people, study.calls = {}, {}
    study.crowd("control", 200)
    distant = 0.7 * study.frequency + 0.3 * study.rng.random(len(study.frequency))
    study.crowd("minority", 4, frequency=distant)
    study.add("admixed", calls=study.genome(mother=study.genome(frequency=distant)))
    inbred = study.add("inbred")
    inbred[:1500] = 2 * (study.rng.random(1500) < study.frequency[:1500])
    mixed = study.add("contaminated")
    mixed[(mixed != study.genome()) & (study.rng.random(len(mixed)) < 0.4)] = 1
    checked = quality_control(study.cohort())
    assert lost_people(checked) == {"contaminated": "excess heterozygosity"}
    rates = people(checked)["heterozygosity"]
    z = (rates - rates[:200].mean()) / rates[:200].std()
    assert min(z["minority0"], z["admixed"], -z["inbred"]) > 5


def test_wrong_sex_is_corrected_or_excluded_and_unknown_sex_is_filled_in(study):
    study.people["control0"]["sex"], study.people["control1"]["sex"] = FEMALE, MALE
    study.people["one_kid"]["sex"] = 0
    table = people(quality_control(study.cohort())).loc[["control0", "control1", "one_kid"]]
    assert table["sex"].tolist() == [MALE, FEMALE, MALE]
    assert table["correction"].tolist() == ["sex corrected", "sex corrected", "sex inferred"]
    assert set(lost_people(quality_control(study.cohort(), wrong_sex="exclude"))) == {"control0", "control1"}
    assert people(quality_control(study.cohort(), wrong_sex=None)).loc["control0", "sex"] == FEMALE


def test_one_linked_region_of_x_changes_nobodys_sex():
    study = Study(100, X=200)
    haplotypes = study.rng.random((6, 200)) < 0.5
    haplotypes[1] = haplotypes[0] ^ (study.rng.random(200) < 0.1)
    for number in range(200):
        study.add(f"woman{number}")[100:] = haplotypes[study.rng.integers(6, size=2)].sum(axis=0)
    checked = quality_control(study.cohort())
    assert (checked.samples["sex"] == FEMALE).all()
    assert any("Sex was not checked" in note for note in checked.notes)


def test_parents_in_each_others_column_are_exchanged(study):
    study.people["one_kid"] |= {"father": "one_mum", "mother": "one_dad"}
    study.people["one_mum"]["sex"], study.people["one_dad"]["sex"] = MALE, FEMALE
    kid = people(quality_control(study.cohort())).loc["one_kid"]
    assert kid[["father", "mother", "role"]].tolist() == ["one_dad", "one_mum", "proband"]


@pytest.mark.parametrize("uncle", [False, True])
def test_a_wrong_father_is_unlinked_and_is_no_control(study, uncle):
    grandparents = study.genome(MALE), study.genome()
    study.trio("three", father=study.genome(MALE, *grandparents))
    study.calls["three_dad"] = study.genome(MALE, *grandparents) if uncle else study.genome(MALE)
    checked = quality_control(study.cohort())
    assert lost_people(checked) == {"three_dad": "not the listed child's parent"}
    kid = people(checked).loc["three_kid"]
    assert kid[["father", "role", "correction"]].tolist() == ["", "case", "father unlinked"]


def test_a_father_stays_for_the_child_who_is_his(study):
    study.add("half", 1, family="one", father="one_dad", mother="one_mum", calls=child_of(study, "one_mum"))
    table = people(quality_control(study.cohort()))
    assert table.loc[["one_kid", "one_dad"], "role"].tolist() == ["proband", "parent"]
    assert table.loc["half", "father"] == ""


@pytest.mark.parametrize(
    ("tube", "holds", "reason"),
    [
        ("two_kid", None, "matches neither listed parent"),
        ("two_kid", "two_mum", "same sample as a parent or child"),
        ("two_mum", "two_kid", "same sample as a parent or child"),
    ],
)
def test_a_mixed_up_tube_in_a_trio_is_the_one_excluded(study, tube, holds, reason):
    study.calls[tube] = study.calls[holds] if holds else study.genome()
    checked = quality_control(study.cohort())
    assert lost_people(checked) == {tube: reason}
    assert people(checked).loc["two_dad", "role"] != "control"


def test_genotyping_error_does_not_break_a_trio(study):
    for name in ("two_kid", "two_dad", "two_mum"):
        wrong = study.rng.random(6300) < 0.015
        study.calls[name][wrong] = study.genome()[wrong]
    assert people(quality_control(study.cohort())).loc["two_kid", "role"] == "proband"


def test_mendel_errors_catch_a_wrong_father_on_a_small_panel():
    study = Study(150)
    for number in range(20):
        study.trio(f"t{number}")
    study.calls["t0_dad"] = study.genome()
    assert lost_people(quality_control(study.cohort())) == {"t0_kid": "Mendel errors"}


def tangled(study):
    study.add("case", 1)
    study.add("case_again", 0, calls=study.calls["case"], source="b")
    study.add("mum_again", 1, calls=study.calls["one_mum"], source="b")
    study.add("kin_of_mum", 1, calls=child_of(study, "two_mum"), source="b")
    study.add("kin_of_case", 0, calls=child_of(study, "case"), source="b")
    study.add("hub", 0, calls=study.genome(FEMALE, study.calls["control0"], study.calls["control1"]))
    copies = {"father": "two_dad", "mother": "two_mum", "child": "two_kid"}
    study.trio("two_again", source="b", **{who: study.calls[name] for who, name in copies.items()})
    study.trio("remarried", father=study.calls["one_dad"], source="b")
    return study


def test_trios_outrank_cases_and_cases_outrank_controls(study):
    checked = quality_control(tangled(study).cohort())
    duplicates = ["case_again", "mum_again", "two_again_dad", "two_again_mum", "two_again_kid"]
    relatives = ["kin_of_mum", "kin_of_case", "hub"]
    expected = dict.fromkeys(duplicates, "duplicate") | dict.fromkeys(relatives, "relative of someone kept")
    assert lost_people(checked) == expected
    assert people(checked).loc["mum_again", ["relative", "kinship"]].tolist() == ["one one_mum", 0.5]
    assert not any(name in note for name in study.people if "_" in name for note in checked.notes)


def test_related_trios_are_one_family_where_relatives_are_kept(study):
    checked = quality_control(tangled(study).cohort(), relatives="keep")
    families = checked.roles["family"].set_axis(checked.samples["IID"])
    assert families["one_kid"] == families["remarried_kid"] != families["two_kid"]


def test_trios_that_share_a_parent_both_stay_as_one_family(study):
    checked = quality_control(tangled(study).cohort())
    roles = checked.roles.set_axis(checked.samples["IID"]).loc[["one_kid", "remarried_kid", "two_kid"]]
    assert roles["role"].tolist() == ["proband"] * 3
    assert roles["matchable"].tolist() == [True, False, True]
    assert roles["family"].factorize()[0].tolist() == [0, 0, 1]


def test_keep_removes_nobody_and_reports_duplicates(study):
    checked = quality_control(tangled(study).cohort(), relatives="keep")
    assert lost_people(checked) == {}
    assert any("6 duplicate pairs" in note for note in checked.notes)


def test_a_sibling_who_steps_in_is_checked_too(study):
    for name in ("sister1", "sister2"):
        calls = child_of(study, "one_mum")
        study.add(name, 1, family="sisters", father="gone", mother="absent", calls=calls)
    assert set(lost_people(quality_control(study.cohort()))) == {"sister1", "sister2"}


def test_declared_relatives_and_related_spouses_stay(study):
    study.add("sister", 0, family="one", father="one_dad", mother="one_mum")
    grandmother = study.genome()
    study.trio("close", father=study.genome(MALE, None, grandmother), mother=study.genome(mother=grandmother))
    assert lost_people(quality_control(study.cohort())) == {}


def test_a_thin_panel_does_not_invent_relatives():
    study = Study(700)
    study.crowd("control", 600)
    study.add("again", calls=study.calls["control1"], source="b")
    checked = quality_control(study.cohort())
    assert lost_people(checked) == {"again": "duplicate"}
    assert any("told from chance" in note for note in checked.notes)


def test_a_nearly_empty_sample_is_nobodys_relative(study):
    study.add("empty", 1)[12:] = -1
    assert (
        lost_people(quality_control(study.cohort(), min_person_call_rate=None, max_heterozygosity_z=None))
        == {}
    )


@settings(max_examples=5)
@given(st.integers(0, 1000))
def test_verdicts_ignore_order_and_the_counted_allele(seed):
    study = Study(4000, seed, X=100, Y=10, MT=10)
    study.frequency[:200] = 0.01
    study.crowd("control", 47)
    study.trio("one", MALE)
    study.trio("two")
    calls, samples, variants = tangled(study).tables()
    calls[study.rng.random(calls.shape) < 0.02] = -1
    rows, columns = (study.rng.permutation(size) for size in calls.shape)
    swapped = np.where((calls >= 0) & (study.rng.random((len(calls), 1)) < 0.5), 2 - calls, calls)
    first = quality_control(Cohort.from_arrays(calls, samples, variants), threads=1)
    second = quality_control(
        Cohort.from_arrays(swapped[rows][:, columns], samples.iloc[columns], variants.iloc[rows]), threads=3
    )
    assert len(lost_people(first)) > 5
    assert lost_variants(first) == lost_variants(second)
    assert first.notes == second.notes
    pd.testing.assert_frame_equal(people(first).sort_index(), people(second).sort_index())


def test_losing_everyone_names_the_filter(study):
    for number, calls in enumerate(study.calls.values()):
        calls[number % 5 :: 5] = -1
    with pytest.raises(InputError, match=r"all 66 .*min_person_call_rate"):
        quality_control(study.cohort())


@pytest.mark.parametrize(
    "option",
    [{"min_maf": 5}, {"min_hwe_p": np.nan}, {"relatives": None}, {"min_person_call_rate": "high"}],
)
def test_bad_options_are_refused(study, option):
    with pytest.raises(InputError, match=f"{next(iter(option))} (must|cannot) be"):
        quality_control(study.cohort(), **option)


@given(
    st.integers(1, 6), st.lists(st.sampled_from(["1", "X", "Y", "MT", "XY"]), min_size=1), st.integers(0, 99)
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_tiny_cohorts_give_a_result_or_an_input_error(size, chromosomes, seed):
    rng = np.random.default_rng(seed)
    samples = pd.DataFrame({"IID": list("abcdef"), "FID": "f", "father": ["b", *[""] * 5]})
    samples = samples.assign(
        mother=["c", *[""] * 5], sex=rng.integers(3, size=6), status=rng.integers(2, size=6)
    )
    calls = rng.integers(-1, rng.integers(0, 4), (len(chromosomes), size))
    cohort = Cohort.from_arrays(calls, samples[:size], pd.DataFrame({"chromosome": chromosomes}))
    try:
        checked = quality_control(cohort)
    except InputError as error:
        assert "QC excludes all" in str(error)
    else:
        assert (len(checked.variant_table), len(checked.table)) == calls.shape
