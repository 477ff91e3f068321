import numpy as np
import pandas as pd
import pytest

import bayesmclr as bm


@pytest.mark.parametrize(
    ("genotypes", "people", "cause"),
    [
        (np.zeros((2, 3)), {"IID": ["a", "b"]}, "variants in rows"),
        (np.full((1, 2), 3), {"IID": ["a", "b"]}, "0 to 2 copies"),
        (np.zeros((1, 2)), {"IID": ["a", "a"]}, "listed twice"),
        (np.zeros((1, 2)), {"IID": ["a", "b"], "status": [1, 2]}, "status holds 2"),
        (np.zeros((1, 2)), {"name": ["a", "b"]}, "needs an IID"),
    ],
)
def test_arrays_that_cannot_be_a_cohort_name_the_cause(genotypes, people, cause):
    with pytest.raises(bm.InputError, match=cause):
        bm.Cohort.from_arrays(genotypes, pd.DataFrame(people))


def test_everyone_read_keeps_a_row_and_a_lost_probands_parents_never_become_controls():
    cohort = bm.simulate(trios=1, cases=1, controls=1, variants=3).cohort
    smaller = cohort.exclude_samples(cohort.roles["role"] == "proband", "low call rate")
    assert smaller.table["IID"].tolist() == cohort.samples["IID"].tolist()
    assert smaller.table["role"].tolist() == ["excluded", "case", "control", "excluded", "excluded"]
    assert smaller.table["reason"][0] == "low call rate"


def test_an_excluded_variant_is_named_with_its_reason():
    cohort = bm.simulate(trios=1, cases=0, controls=0, variants=3).cohort.exclude_variants(
        [False, True, False], "rare"
    )
    assert cohort.variant_table["status"].tolist() == ["kept", "excluded", "kept"]
    with pytest.raises(bm.InputError, match=r"'snp2' was excluded \(rare\)"):
        cohort.variant_positions(["snp2"])


def test_the_html_repr_keeps_users_text_as_text():
    cohort = bm.Cohort.from_arrays(np.zeros((1, 1)), pd.DataFrame({"IID": ["<script>"]}))
    assert "&lt;script&gt;" in cohort._repr_html_()


def test_the_plot_counts_people_by_role_and_by_reason():
    cohort = bm.simulate(trios=2, cases=0, controls=5, variants=3).cohort
    ax = cohort.exclude_samples(cohort.samples["IID"] == "control1", "costs $5 or $6").plot()
    bars = {
        label.get_text(): bar.get_width() for label, bar in zip(ax.get_yticklabels(), ax.patches, strict=True)
    }
    assert bars == {"control": 4, "parent": 4, "proband": 2, "excluded: costs $5 or $6": 1}


@pytest.mark.parametrize(
    ("given", "names"),
    [
        (["chr6", "chrX", "23", "chrM", "PAR1", "scaffold7"], ["6", "X", "X", "MT", "XY", "scaffold7"]),
        ([6.0, 23.0, np.nan], ["6", "X", "0"]),
        ([23, 29], ["23", "29"]),
    ],
)
def test_arrays_get_the_same_chromosome_names_as_files(given, names):
    variants = pd.DataFrame({"chromosome": given})
    cohort = bm.Cohort.from_arrays(np.zeros((len(given), 1)), pd.DataFrame({"IID": ["a"]}), variants)
    assert cohort.variants["chromosome"].tolist() == names
