import numpy as np
import pandas as pd
import pytest

import bayesmclr as bm
from tests.studies import simulated


@pytest.fixture
def family_and_pair():
    people = pd.DataFrame(
        [
            ("f", "child", "dad", "mum", 1),
            ("f", "sister", "dad", "mum", 0),
            ("f", "dad", "", "", 0),
            ("f", "mum", "", "", 0),
            ("g", "ill", "x", "y", 1),
            ("g", "well", "x", "y", 0),
            ("h", "spare", "", "", 0),
        ],
        columns=["FID", "IID", "father", "mother", "status"],
    )
    return bm.Cohort.from_arrays(np.ones((1, 7)), people)


def test_given_strata_keep_discordant_siblings_but_never_a_probands_relatives(family_and_pair):
    listed = family_and_pair.samples[["FID", "IID"]][:6].assign(stratum=[1, 1, 1, 1, 2, 2])
    strata = bm.Strata.from_table(listed, family_and_pair)
    assert dict(strata.table[["IID", "role"]].to_numpy()) == {
        "child": "proband",
        "ill": "case",
        "well": "control",
    }
    fates = strata.fates(family_and_pair).set_index("IID")
    assert fates["role"].tolist() == [
        "proband",
        "excluded",
        "parent",
        "parent",
        "case",
        "control",
        "excluded",
    ]
    assert fates.loc["spare", "reason"] == "not in the given strata"


def test_an_unlisted_proband_stands_alone_under_a_label_of_its_own(family_and_pair):
    listed = pd.DataFrame({"IID": ["ill", "spare"], "stratum": "trio1"})
    assert bm.Strata.from_table(listed, family_and_pair).table["stratum"].nunique() == 2


def test_strata_with_nobody_to_compare_are_refused():
    cohort, strata = simulated(0, [(0, 1, 1)] * 2, 1)
    with pytest.raises(bm.InputError, match="no stratum has both"):
        bm.Strata.from_table(strata.table.assign(stratum=strata.table["role"]), cohort)


def test_effective_sample_size_counts_the_complement():
    assert simulated(0, [(1, 0, 0), (0, 1, 1), (1, 0, 2)], 1)[1].effective_sample_size == 2 + 2 + 3
