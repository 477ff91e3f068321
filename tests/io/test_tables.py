import gzip
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from bayesmclr import InputError
from bayesmclr.io import read_coordinates, read_covariates, read_person_table, read_strata
from bayesmclr.runtime.files import write_tsv

PEOPLE = pd.DataFrame({"FID": ["f", "f", "g", "NA"], "IID": ["007", "7", "1e5", "NA"]}, index=[3, 5, 6, 9])
CLEAN = "FID,IID,age,site\nNA,NA,4,b\nf,7,2.5,NA\nh,absent,9,a\nf,007,1,a\ng,1e5,NA,a\n"
EXPECTED = pd.DataFrame({"age": [1, 2.5, np.nan, 4], "site": ["a", None, "a", "b"]}, index=PEOPLE.index)


@pytest.fixture
def file(tmp_path):
    def write(text, name="table.txt"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return write


def without_first_column(text):
    return "\n".join(line.partition(",")[2] for line in text.splitlines())


FORMS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "aligned": CLEAN.replace(",", "   ").replace("\n", " \n "),
    "tabs and spaces": CLEAN.replace(",", "\t").replace("\t", " ", 1),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "padded": CLEAN.replace(",", " , "),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "hash": "#" + CLEAN,
    "other names": CLEAN.replace("FID,IID", "family id,Sample_ID"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n,,,\n\n"),
    "title and total": "Sample table, by ID\n\n" + CLEAN + "Total: 5 people\n",
    "comment among spaces": ("# made on Monday\n" + CLEAN + "end of table").replace(",", " "),
    "quotes": "\n".join('"' + line.replace(",", '","') + '"' for line in CLEAN.splitlines()),
    "pandas index": "".join(f"{n - 1 if n else ''},{line}\n" for n, line in enumerate(CLEAN.splitlines())),
    "R row names": "".join(
        f"{n or ''} {line}\n" for n, line in enumerate(CLEAN.replace(",", " ").splitlines())
    ),
    "IID only": without_first_column(CLEAN),
    "IID unnamed": without_first_column(CLEAN).replace("IID", ""),
    "IID oddly named": without_first_column(CLEAN).replace("IID", "barcode"),
    "missing spellings": CLEAN.replace("2.5,NA", "2.5,").replace("1e5,NA", "1e5,-9"),
    "a cell of two lines": CLEAN.replace("h,absent,9,a", 'h,absent,9,"a\nf,7,3,b"'),
    "wide digits": CLEAN.replace("2.5", "\uff12.\uff15"),
    "a row twice": CLEAN + "f,007,1,a\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_result(file, form):
    pd.testing.assert_frame_equal(read_covariates(file(FORMS[form]), PEOPLE), EXPECTED)


def test_compressed_workbook_and_data_frame(file, tmp_path):
    frame = pd.read_csv(file(CLEAN), dtype={"IID": str}, keep_default_na=False, na_values={"age": "NA"})
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        pd.DataFrame({"About": ["see the next sheet"]}).to_excel(book, sheet_name="notes")
        frame.assign(IID=["NA", 7, "absent", "007", "1e5"]).to_excel(book, startrow=2, startcol=1)
    zipped = file(gzip.compress(CLEAN.encode()), "table.csv.gz")
    for source in (tmp_path / "book.xlsx", zipped, frame, frame.drop(columns="FID").set_index("IID")):
        pd.testing.assert_frame_equal(read_covariates(source, PEOPLE), EXPECTED)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("IID,age\nS-1,4\n", r"none of its 1 IDs .*first: 'S-1'; the genotypes have '007'"),
        ("FID,IID,age\nx,7,4\n", "Check the FID column"),
        ("IID,age\n7,4\n007,5O\n1e5,6\n", "line 3: '5O' under 'age' is not a number"),
        ("IID,age\n7,4\n007,inf\n", "'inf' under 'age'"),
        ("IID;pay\n7;1,234\n007;980\n", "decimal comma or a thousands separator"),
        ("IID;pay\n7;1.200\n007;98\n1e5;115.301\n", "line 2: '1.200' .* decimal point or a thousands"),
        ("IID;pay\n7;1.234\n007;980\n", "line 2: '1.234' .* decimal point or a thousands"),
        ("IID,pay\n7,1\u202f200\n007,3\u202f400\n", "is not a number"),
        ("IID,age\n7,4\n7,5\n", "line 3: '7' is listed again"),
        ("IID age height\n007 4 9\n7 5\n1e5 2 3\n", "line 3: 2 values, where the table has 3"),
        ("IID,age\n007,4\n7,5,5\n1e5,3\n", "line 3: 3 values"),
        ("IID,age,age\n7,4,5\n", "two columns named 'age'"),
        ('IID,site\n007,"Oslo\n7,Bergen\n', "quote on line 2 is never closed"),
        ("FID IID\nf 7\n", "only IDs"),
        ("IID,age\n", "no rows"),
        ("", "no rows"),
        (b"IID,site\n7,K\xf6ln\n", "Save it as UTF-8"),
    ],
)
def test_refusals(file, text, message):
    with pytest.raises(InputError, match=message):
        read_covariates(file(text), PEOPLE)


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        ("1.200 15.300 -9", [1.2, 15.3, np.nan]),
        ("1.200 0 NA", [1.2, 0, np.nan]),
        ("1.234 2 3.456", [1.234, 2, 3.456]),
        ("1.200 0.750 980", [1.2, 0.75, 980]),
        ("1E+00 1.2E+03 -5E-01", [1, 1200, -0.5]),
    ],
)
def test_three_decimals_and_exponents_are_plain_numbers(file, cells, numbers):
    text = "IID x\n007 {}\n7 {}\n1e5 {}\n".format(*cells.split())
    assert_array_equal(read_covariates(file(text), PEOPLE)["x"], numbers)


def test_a_table_in_the_home_folder(file, tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    pd.testing.assert_frame_equal(read_covariates(f"~/{file(CLEAN).name}", PEOPLE), EXPECTED)


def test_a_small_table_reserves_little_memory(file):
    path = file(CLEAN)
    tracemalloc.start()
    read_covariates(path, PEOPLE)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10**8


def test_unreadable_files(file, tmp_path):
    for path in (tmp_path / "absent.csv", tmp_path, file("text", "a.xlsx"), file("text", "a.csv.gz")):
        with pytest.raises(InputError, match=path.name):
            read_person_table(path, PEOPLE)


def test_an_iid_in_many_families(file):
    families = pd.DataFrame({"FID": ["a", "b", "c"], "IID": ["1", "1", "2"]})
    assert read_strata(file("b 1 x\na 1 y\n"), families).to_dict() == {0: "y", 1: "x"}
    assert read_strata(file("IID set\n2 x\n"), families).to_dict() == {2: "x"}
    with pytest.raises(InputError, match="one in each of 2 families"):
        read_strata(file("IID set\n1 x\n"), families)
    with pytest.raises(InputError, match="IID '1' is in 2 families"):
        read_strata(file("b 1 x\na 1 y\n"), pd.DataFrame({"FID": ["1"], "IID": ["1"]}))


@pytest.mark.parametrize(
    "text",
    ["z 1 01\nf 007 01\nf 7 1\ng 1e5 NA\n", "FID\tIID\trole\tstratum\nf\t007\tcase\t01\nf\t7\tcontrol\t1\n"],
)
def test_strata_are_text(file, text):
    assert read_strata(file(text), PEOPLE).to_dict() == {3: "01", 5: "1"}


@pytest.mark.parametrize(
    "text",
    [
        "f 007 -9 1e-3\nf 7 0.25 2\n",
        "#IID\tPC1\tPC2\n007\t-9\t0.001\n7\t0.25\t2\n",
        "FID IID role cluster EV1 EV2\nf 007 case 1 -9 .001\nf 7 case 2 .25 2\ng 1e5 case NA NA NA\n",
    ],
)
def test_coordinates_are_used_as_they_are(file, text):
    table = read_coordinates(file(text), PEOPLE)
    assert [*table] == ["cluster"] * ("cluster" in text) + ["EV1", "EV2"]
    assert_array_equal(table[["EV1", "EV2"]], [[-9, 0.001], [0.25, 2]])


def test_a_gap_among_coordinates_is_refused(file):
    with pytest.raises(InputError, match="line 2: some coordinates are missing"):
        read_coordinates(file("IID EV1 EV2\n7 1 NA\n"), PEOPLE)


def test_labels_that_differ_in_case_are_one_category(file):
    table = read_covariates(file("IID site gene\n007 Oslo Aa\n7 OSLO aa\n1e5 Oslo AA\n"), PEOPLE)
    assert table.to_dict("list") == {"site": ["Oslo"] * 3, "gene": ["Aa", "aa", "AA"]}


def test_minus_nine_among_its_neighbours_is_a_number(file):
    assert read_covariates(file("IID t\n007 -9\n7 -8\n"), PEOPLE)["t"].tolist() == [-9, -8]


@given(
    st.lists(st.text("01eNA=+-@._,;'é", min_size=1, max_size=4), min_size=1, max_size=8, unique=True),
    st.randoms(),
)
def test_our_own_tables_come_back_in_any_order(tmp_path, ids, random):
    people = pd.DataFrame({"FID": "f", "IID": ids, "stratum": [f"s{n}" for n in range(len(ids))]})
    write_tsv(people.iloc[random.sample(range(len(ids)), len(ids))], tmp_path / "strata.tsv")
    assert read_strata(tmp_path / "strata.tsv", people).tolist() == people["stratum"].tolist()
