"""Covariates as people have them."""

import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from bayesmclr import Cohort, InputError
from bayesmclr.io import with_phenotypes
from bayesmclr.io.tables.covariates import Covariates
from bayesmclr.matching.people import exact_groups

N = 360
RNG = np.random.default_rng(0)
IDS = pd.DataFrame({"FID": "f", "IID": [f"person{n}" for n in range(N)]})
STATUS, SEX, AGE = RNG.integers(0, 2, N), np.arange(N) % 3, RNG.integers(30, 70, N)
BATCH, TRAIT, DAYS = RNG.integers(1, 4, N), RNG.normal(size=N), np.arange(N) % 180
DATES = pd.Series(pd.Timestamp("2019-11-01") + pd.to_timedelta(DAYS, "D"))
PCS = {f"PC{k}": RNG.normal(size=N) for k in range(1, 21)}


def cohort_with(**columns):
    return Cohort.from_arrays(np.zeros((1, N)), IDS.assign(**columns))


COHORT = cohort_with(status=STATUS, sex=SEX, source=np.where(BATCH == 1, "ours", "public"))


def read(covar_name=(), categorical=(), cohort=COHORT, **columns):
    return Covariates.read(cohort, IDS.assign(**columns), covar_name, categorical)


@pytest.mark.parametrize("names", ["AGE, pc2-PC4", ["age", "PC2", "pc3,PC4", "age"]])
def test_only_chosen_columns_are_read(names):
    found = read(names, age=AGE, typed=["5O", *AGE[1:]], **PCS)
    assert found.names == ("age", "PC2", "PC3", "PC4")
    assert_allclose(found.matrix, np.c_[AGE, PCS["PC2"], PCS["PC3"], PCS["PC4"]])


@pytest.mark.parametrize("option", ["covar_name", "categorical"])
@pytest.mark.parametrize("name", ["weight", "PC1-2", "PC4-PC2"])
def test_an_unknown_name_lists_what_there_is(option, name):
    with pytest.raises(InputError, match=f"'{name}'. Choose from age, PC1 to PC20, sex, source"):
        read(**{option: name}, age=AGE, **PCS)


def test_built_in_columns():
    found = Covariates.read(COHORT, None, "Sex,source")
    assert_array_equal(found.matrix, np.c_[np.where(SEX == 0, np.nan, SEX == 2), BATCH != 1])
    assert found.notes[0] == "Covariate sex: read as 2 levels; missing for 120 people."
    assert read("sex", age=AGE).matrix.equals(found.matrix[["sex=2"]])
    assert_array_equal(read("sex", SEX=np.where(AGE > 50, "F", "male")).matrix["SEX=2"], AGE > 50)
    assert Covariates.read(COHORT).matrix.shape == (N, 0)
    with pytest.raises(InputError, match="'sex' is unknown for everybody"):
        Covariates.read(cohort_with(), None, "sex")


def test_a_sex_of_zero_is_unknown_unless_the_codes_are_zero_and_one():
    assert_array_equal(read(sex=SEX).matrix.isna().any(axis=1), SEX == 0)
    assert_array_equal(read(sex=SEX % 2).matrix["sex"], SEX % 2)


@pytest.mark.parametrize("heading", ["status", "PHENO1", "T1D"])
@pytest.mark.parametrize("codes", [(0, 1), (1, 2), (1, 0), ("control", "Case"), ("HC", "T1D"), (False, True)])
def test_the_status_is_no_covariate(heading, codes):
    columns = {heading: np.array(codes)[STATUS], "age": AGE}
    found = read(**columns)
    assert found.names == ("age",)
    assert found.notes[0].startswith(f"Covariate {heading}: left out")
    with pytest.raises(InputError, match=f"'{heading}' is the phenotype"):
        read([heading, "age"], **columns)


def test_the_trait_is_no_covariate_but_its_correlates_are():
    cohort = cohort_with(trait=TRAIT)
    columns = {"ldl": TRAIT.round(3), "total": TRAIT + PCS["PC1"] / 10, "diagnosis": STATUS, "y": AGE}
    assert read(cohort=cohort, **columns).names == ("total", "diagnosis", "y")
    with pytest.raises(InputError, match="'ldl' is the phenotype"):
        read("ldl", cohort=cohort, **columns)


def test_another_phenotype_is_used_only_if_asked_for():
    assert read(disease=AGE % 2).names == ()
    assert read("disease", disease=AGE % 2).names == ("disease",)
    with pytest.raises(InputError, match="is the phenotype"):
        read("disease", disease=np.r_[1 - STATUS[:5], STATUS[5:]])


def test_a_batch_that_coincides_with_the_status_is_not_hidden():
    assert read(array=np.where(STATUS, "GSA", "Omni")).names == ("array",)


def test_pedigree_files(tmp_path):
    pedigree = IDS.assign(PAT="0", MAT="0", SEX=SEX, PHENO1=STATUS + 1)
    pedigree.to_csv(tmp_path / "a.fam", sep=" ", index=False, header=False)
    pedigree.assign(SID="x", age=AGE).to_csv(tmp_path / "a.psam", sep="\t", index=False)
    rows = IDS.assign(missing=0, village=AGE, visits=BATCH, other=TRAIT).to_csv(
        sep=" ", index=False, header=False
    )
    (tmp_path / "a.sample").write_text("ID_1 ID_2 missing village visits other\n0 0 0 D C P\n" + rows)
    assert Covariates.read(COHORT, tmp_path / "a.fam").names == ("sex",)
    assert Covariates.read(COHORT, tmp_path / "a.psam").names == ("SEX", "age")
    oxford = Covariates.read(COHORT, tmp_path / "a.sample")
    assert (oxford.names, oxford.matrix.shape[1]) == (("village", "visits"), len({*AGE}))
    with pytest.raises(InputError, match="'PAT' is part of the pedigree"):
        Covariates.read(COHORT, tmp_path / "a.psam", "pat")


@pytest.mark.parametrize(("heading", "name"), [("status", None), ("T1D", None), ("T1D", "t1d")])
def test_one_file_for_phenotype_and_covariates(heading, name):
    table = IDS.assign(age=AGE, sex=SEX, batch=BATCH, diagnosed=DATES, **{heading: STATUS}, **PCS)
    cohort = with_phenotypes(cohort_with(), table, name)
    assert_array_equal(cohort.samples["status"], STATUS)
    assert Covariates.read(cohort, table).names == ("age", "sex", "batch", "diagnosed", *PCS)


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S+02:00", "%Y%m%d", "%d/%m/%Y"),
        *("%m/%d/%Y", "%d.%m.%Y", "%d/%m/%y", "%m/%d/%y %I:%M %p", "%d-%b-%y", "%d%b%Y", "%B %d, %Y"),
    ],
)
def test_dates_are_a_number(form):
    found = read(drawn=DATES.dt.strftime(form).mask(DAYS == 7))
    assert_allclose(found.matrix["drawn"], np.where(DAYS == 7, np.nan, DAYS / 365.25))
    assert found.notes == (
        "Covariate drawn: read as a date, in years since the earliest; missing for 2 people.",
    )


def test_date_cells_and_dates_as_levels(tmp_path):
    table = IDS.assign(drawn=DATES + pd.to_timedelta(6 * (DAYS % 2), "h"))
    table.to_excel(tmp_path / "a.xlsx", index=False)
    for source in (table, tmp_path / "a.xlsx"):
        assert_allclose(Covariates.read(COHORT, source).matrix["drawn"], (DAYS + DAYS % 2 / 4) / 365.25)
    assert_array_equal(read(categorical="drawn", drawn=DATES).matrix, DAYS[:, None] == np.arange(1, 180))


@given(
    st.lists(st.dates(datetime.date(1930, 1, 1), datetime.date(2025, 1, 1)), min_size=1, max_size=9),
    st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%d %b %y"]),
)
def test_one_late_day_settles_the_order(dates, form):
    dates = np.resize([*dates, datetime.date(1958, 3, 25)], N)
    # Two digits stand for the last hundred years.
    dates = [max(date, datetime.date(1958, 1, 1)) if "%y" in form else date for date in dates]
    found = read(born=[date.strftime(form) for date in dates]).matrix["born"]
    assert_allclose(found * 365.25, [(date - min(dates)).days for date in dates])


@pytest.mark.parametrize(
    ("cells", "problem"),
    [
        (["01/02/2019", "03/02/2019"], "do not show the order"),
        (["19/02/25", "19/03/07"], "do not show the order"),
        (["13/02/2019", "02/14/2019"], "day first on line 1 .* month first on line 2"),
        (["2019-02-30", "2019-02-01"], "is not a date"),
        (["2019-13-02", "2019-02-01"], "is not a date"),
        (["2019-02-03", "2019-02-01", "pending"], "is not a date"),
    ],
)
def test_doubtful_dates_are_refused(cells, problem):
    with pytest.raises(InputError, match=f"'drawn'.*{problem}.*YYYY-MM-DD"):
        read(drawn=np.resize(cells, N))
    assert read(categorical="drawn", drawn=np.resize(cells, N)).matrix.shape[1] == len(cells) - 1


@pytest.mark.parametrize(
    ("heading", "levels"), [("x", 3), ("x", 10), ("age_group", 4), ("PlateID", 40), ("genotyping_batch", 25)]
)
@pytest.mark.parametrize("form", ["{}", "{}.0"])
def test_codes_equal_the_same_batches_in_words(heading, levels, form):
    codes = pd.Series(DAYS % levels + 1).mask(AGE == 40).astype("Int64").astype(object)
    coded, worded = (
        read(**{heading: codes.map(spelling.format, na_action="ignore")}) for spelling in (form, "b{}")
    )
    assert coded.matrix.shape[1] == levels - 1
    assert_array_equal(coded.matrix, worded.matrix)
    assert coded.notes == worded.notes


def test_measurements_stay_numbers():
    columns = {"age": BATCH + 7, "x": DAYS % 11, "days_in_hospital": BATCH, "dose": BATCH / 2}
    columns |= {"smoker": AGE % 2, "clinic_sbp": DAYS, "sbp_wave1": DAYS, "reads": 20_190_000 + 37 * DAYS}
    assert_array_equal(read(**columns).matrix, pd.DataFrame(columns))


def test_declared_kinds():
    assert_array_equal(read("visits:number", visits=BATCH).matrix["visits"], BATCH)
    assert read(x=pd.Categorical(AGE)).matrix.equals(read(categorical="X", x=AGE).matrix)
    assert read("age", "x", age=AGE, x=AGE, z=AGE).matrix.shape[1] == len({*AGE})
    assert read(batch=np.resize(["1", "2", "2b"], N)).matrix.shape[1] == 2
    with pytest.raises(InputError, match="a number and categorical"):
        read("x:number", "x", x=BATCH)
    with pytest.raises(InputError, match="'Oslo' under 'x' is not a number"):
        read("x:number", x="Oslo")


def test_notes_are_brief_and_hold_no_cell():
    found = read(age=AGE, **PCS, site=np.where(AGE > 50, "Oslo", "Bergen"), father="person1", remark="")
    assert found.notes == (
        "Covariates age, PC1 to PC20: each read as a number.",
        "Covariate site: read as 2 levels.",
        "Covariate father: left out (part of the pedigree).",
        "Covariate remark: left out (empty for everybody who is genotyped).",
    )


def test_a_stray_remark_costs_nobody():
    assert not read(age=AGE, remark=np.where(AGE == 40, "checked", "")).matrix.isna().any(axis=None)


@pytest.mark.parametrize("negative", ["(1.5)", "1.5-"])
def test_an_accountants_negatives_are_not_levels(negative):
    with pytest.raises(InputError, match="under 'x' is not a number"):
        read(x=np.resize([negative, negative, "2.5"], N))


def test_a_label_for_each_person_is_refused():
    with pytest.raises(InputError, match="'tube' has 50 different labels among 50 people"):
        Covariates.read(COHORT, IDS.assign(tube="t" + IDS["IID"])[:50])


def test_exact_matching_sees_every_column_as_labels():
    table = IDS.assign(age=AGE, drawn=np.resize(["01/02/2019", "03/02/2019"], N), typed=["5O", *AGE[1:]])
    assert_array_equal(exact_groups(COHORT, ["age"], table), np.unique(AGE, return_inverse=True)[1])
    assert_array_equal(exact_groups(COHORT, ["drawn"], table), np.arange(N) % 2)
