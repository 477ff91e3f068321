import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from bayesmclr import Cohort, InputError
from bayesmclr.io import read, with_phenotypes, write_bed

NAN = np.nan


def cohort_of(ids, **columns):
    return Cohort.from_arrays(np.zeros((1, len(ids))), pd.DataFrame({"IID": [*ids], **columns}))


@pytest.fixture
def apply(tmp_path):
    def run(text, ids="abcd", name=None, file="pheno.txt"):
        (tmp_path / file).write_text(text)
        return with_phenotypes(cohort_of(ids), tmp_path / file, name)

    return run


def column(values, header="IID,status"):
    return header + "".join(f"\n{iid},{value}" for iid, value in zip("abcd", values.split(","), strict=False))


@pytest.mark.parametrize(
    "values",
    ["2,1,-9", "1,0,NA", "2.0,1.0,", "Case,control,unknown", "affected,UNAFFECTED,-9", "TRUE,FALSE,."],
)
@pytest.mark.parametrize("header", ["IID,status", "#IID,PHENO1", "id,Affection Status", "sample,crohn"])
def test_codings_of_status(apply, values, header):
    cohort = apply(column(values, header))
    assert_array_equal(cohort.samples["status"], [1, 0, NAN, NAN])
    assert "lists 3 of its 4 people" in cohort.notes[-1]
    assert "1 affected, 1 unaffected, 2 of unknown status" in cohort.notes[-1]


@pytest.mark.parametrize("values", ["0,1,2,2", "1,1,1", "0,0"])
def test_a_coding_with_two_readings_is_refused_with_both(apply, values):
    with pytest.raises(InputError, match=r"With 0 = missing, 1 = control and 2 = case, .* With 0 = control"):
        apply(column(values))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (column("case,control,csae"), "line 4: 'csae'"),
        (column("case,control,1"), "line 4: '1'"),
        (column("1,2,3"), "line 4: '3'"),
        (column("1,0", "IID,control"), "could mean a control or a case"),
        (column("M,X", "IID,sex"), "'X' under 'sex'"),
        ("IID,height,weight\na,1.5,60\n", "Choose one with --pheno-name"),
        ("IID,site\na,Oslo\n", "no column of status"),
        ("IID,father\na,b\n", "one parent only"),
    ],
)
def test_refusals(apply, text, message):
    with pytest.raises(InputError, match=message):
        apply(text)


def test_headerless_table_and_quantitative_trait(apply):
    samples = apply("a a 1.5\nb b -9\nc c 0\n").samples
    assert_array_equal(samples["trait"], [1.5, NAN, 0, NAN])
    assert samples["status"].isna().all()


def test_a_column_is_chosen_by_name(apply):
    text = "IID,status,BMI\na,case,21.5\n"
    assert apply(text, name="bmi").samples["trait"].iloc[0] == 21.5
    with pytest.raises(InputError, match=r"no column 'height'. Choose one of \['status', 'BMI'\]"):
        apply(text, name="height")


@pytest.mark.parametrize(
    ("text", "file"),
    [
        ("f a b c 2 2\nf b 0 0 1 1\nf c 0 0 2 0\ng d 0 0 1 1\n", "study.fam"),
        ("f a b c 2 2\nf b 0 0 1 1\nf c 0 0 2 0\ng d 0 0 1 1\n", "study.txt"),
        ("#IID PAT MAT SEX PHENO1\na b c 2 2\nb 0 0 1 1\nc 0 0 2 NA\nd 0 0 1 1\n", "study.psam"),
        (
            "ID_1 ID_2 missing father mother sex cd\n0 0 0 D D D B\n"
            "f a 0 b c 2 1\nf b 0 0 0 1 0\nf c 0 0 0 2 NA\ng d 0 0 0 1 0\n",
            "study.sample",
        ),
        (
            "Family,Sample,Father,Mother,Gender,Status\nf,a,b,c,F,case\nf,b,,,M,control\nf,c,NA,NA,F,\ng,d,,,male,control\n",
            "study.csv",
        ),
    ],
)
def test_a_table_gives_the_pedigree(apply, text, file):
    cohort = apply(text, file=file)
    assert cohort.roles["role"].tolist() == ["proband", "parent", "parent", "control"]
    assert cohort.samples["sex"].tolist() == [2, 1, 2, 1]
    assert_array_equal(cohort.samples["status"], [1, 0, NAN, 0])


def test_parents_of_an_ungenotyped_case_are_no_controls(apply):
    cohort = apply("f a b c 2 2\nf b 0 0 1 1\nf c 0 0 2 1\ng d 0 0 1 1\n", ids="bcd", file="study.fam")
    assert cohort.roles["role"].tolist() == ["excluded", "excluded", "control"]


def test_one_table_serves_several_cohorts():
    family, public = cohort_of("12", FID="f"), cohort_of("13", status=0)
    table = pd.DataFrame({"FID": "f", "IID": ["1", "2"], "status": [2, 1]})
    changed, untouched = with_phenotypes([family, public], table)
    assert changed.samples["status"].tolist() == [1, 0]
    assert untouched is public
    with pytest.raises(InputError, match="none of its 2 IDs"):
        with_phenotypes([cohort_of("xy"), cohort_of("z")], table)


def test_a_fam_of_zeros_and_ones_needs_a_decision(tmp_path):
    write_bed(cohort_of("ab"), tmp_path / "a")
    (tmp_path / "a.fam").write_text("sample a 0 0 1 0\nsample b 0 0 1 1\n")
    with pytest.raises(InputError, match="can be read two ways"):
        read(tmp_path / "a")
    assert read(tmp_path / "a", status="control").samples["status"].tolist() == [0, 0]
    table = pd.DataFrame({"IID": ["a", "b"], "status": [0, 1]})
    assert read(tmp_path / "a", pheno=table).samples["status"].tolist() == [0, 1]


@pytest.mark.parametrize("total", ["Total,6,7", "Sum:,2,7", "TOTAL,,7"])
def test_a_row_of_totals_is_nobody(apply, total):
    samples = apply(f"IID,status,sex\na,1,1\nb,0,2\nc,1,2\nd,0,2\n{total}\n").samples
    assert samples[["status", "sex"]].to_numpy().tolist() == [[1, 1], [0, 2], [1, 2], [0, 2]]


def test_somebody_may_be_called_total(apply):
    assert apply("IID,status\na,1\ntotal,2\n", ["a", "total"]).samples["status"].tolist() == [0, 1]


@pytest.mark.parametrize("file", ["pheno.txt", "study.fam"])
@pytest.mark.parametrize("style", ["{:.0E}", "{:.2f}"])
def test_codes_in_a_spreadsheets_number_format(apply, style, file):
    one, two = style.format(1), style.format(2)
    text = f"FID IID father mother sex status\na a 0 0 {one} {two}\nb b 0 0 {two} {one}\n"
    samples = apply(text, "ab", file=file).samples
    assert samples[["sex", "status"]].to_numpy().tolist() == [[1, 1], [2, 0]]
    assert not apply(f"IID sex\na {one}\nb {style.format(0)}\n", "ab").samples["sex"].any()
