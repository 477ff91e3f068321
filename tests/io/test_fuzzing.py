"""Damaged text either reads or is refused with a message."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bayesmclr import Cohort, InputError
from bayesmclr.io import read, read_coordinates, read_covariates, read_strata, with_phenotypes
from bayesmclr.io.tables.covariates import Covariates

EXAMPLES = 60
COHORT = Cohort.from_arrays(np.zeros((1, 3)), pd.DataFrame({"FID": "f", "IID": ["a", "b", "c"]}))
TABLES = [
    "FID IID father mother sex status\nf a 0 0 1 1\nf b 0 0 2 1\nf c a b 1 2\n",
    "IID,stratum,EV1\na,1,0.5\nb,1,-2\nc,2,1e-3\n",
    'A title\n\n"sample";"case"\n"a";yes\n"b";no\n',
    "f\ta\t1.5\nf\tb\t2\n",
]
PED = {"ped": "f a 0 0 1 1 A G C C\nf b 0 0 2 1 A A 0 0\nf c a b 1 2 G A C T\n", "map": "1 x 0 5\nX y 0 9\n"}
WORDS = ["", "NA", "-9", "0", "a", "f", "IID", "FID", "sex", "status", "1e999", "1,5", "\u00b2", "\ufeff"]
PIECES = [*(word.encode() for word in [*WORDS, *" \t\n\r,;|\"'#.\0"]), b"\xff"]
EDITS = st.lists(st.tuples(st.integers(0, 99), st.sampled_from([0, 1, 2, 5, 99]), st.sampled_from(PIECES)))


def damaged(text, edits):
    content = text.encode()
    for place, length, piece in edits[:4]:
        start = place % (len(content) + 1)
        content = content[:start] + piece + content[start + length :]
    return content


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzzing")


@settings(max_examples=EXAMPLES)
@given(st.sampled_from(TABLES), EDITS, st.sampled_from(["txt", "fam", "sample"]))
def test_tables(folder, table, edits, ending):
    (path := folder / f"table.{ending}").write_bytes(damaged(table, edits))
    with suppress(InputError):
        assert with_phenotypes(COHORT, path).table["status"].dropna().isin([0, 1]).all()
    for reader in (read_covariates, read_strata, read_coordinates):
        with suppress(InputError):
            assert reader(path, COHORT.samples).index.isin(COHORT.samples.index).all()
    with suppress(InputError):
        assert not np.isinf(Covariates.read(COHORT, path).matrix.to_numpy(float)).any()


@settings(max_examples=EXAMPLES)
@given(st.sampled_from([*PED]), EDITS)
def test_ped_and_map(tmp_path_factory, victim, edits):
    prefix = tmp_path_factory.mktemp("ped") / "study"
    for ending, text in PED.items():
        prefix.with_suffix(f".{ending}").write_bytes(damaged(text, edits if ending == victim else []))
    with suppress(InputError):
        cohort = read(prefix)
        calls = cohort.genotypes.calls(np.arange(len(cohort.variants)))
        assert calls.shape == (len(cohort.variant_table), len(cohort.table))
