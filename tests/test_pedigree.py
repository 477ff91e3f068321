import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayesmclr.cohort import Cohort
from bayesmclr.errors import InputError


def cohort_of(rows):
    samples = pd.DataFrame(rows, columns=["IID", "father", "mother", "status"]).assign(FID="f")
    return Cohort.from_arrays(np.zeros((1, len(rows)), int), samples)


def family(text):
    """People as `name[:father,mother]`, with + after the affected and ? after those of unknown status."""
    rows = []
    for person in text.split():
        name, _, parents = person.partition(":")
        status = {"+": 1, "?": np.nan}.get(name[-1], 0)
        rows.append([name.rstrip("+?"), *(parents or ",").split(","), status])
    return cohort_of(rows)


def fates(cohort):
    """Roles in order, with * after those who may be matched."""
    return " ".join(cohort.roles["role"] + np.where(cohort.roles["matchable"], "*", ""))


@pytest.mark.parametrize(
    ("pedigree", "expected"),
    [
        pytest.param("a+ b c?", "case* control* excluded", id="unrelated"),
        pytest.param("d m k+:d,m", "parent parent proband*", id="trio"),
        pytest.param("d+ m? k+:d,m", "parent parent proband*", id="affected parent"),
        pytest.param("d m k+:d,m s:d,m", "parent parent proband* excluded", id="unaffected sibling"),
        pytest.param("d m k+:d,m s+:d,m", "parent parent proband* proband", id="affected siblings"),
        pytest.param("m k+:d,m", "parent case*", id="father listed but not genotyped"),
        pytest.param("m+ k+:,m", "parent case*", id="duo"),
        pytest.param("k+:d,m s+:d,m u:d,m", "case* excluded excluded", id="siblings alone"),
        pytest.param("k+:d,m s+:e,m", "case* excluded", id="half-siblings alone"),
        pytest.param("d e m k+:d,m s+:e,m", "parent parent parent proband* proband", id="half-siblings"),
        pytest.param("d m k+:d,m s+:e,m", "parent parent proband* excluded", id="half-sibling in no trio"),
        pytest.param("g h d+:g,h m k+:d,m", "parent parent proband* parent proband", id="three generations"),
        pytest.param("g h d:g,h m k+:d,m", "excluded excluded parent parent proband*", id="grandparents"),
        pytest.param("d+ m+ k:d,m", "case* case* excluded", id="affected couple"),
        pytest.param("d m k:d,m", "control* control* excluded", id="unaffected trio"),
        pytest.param("k:d,m s:d,m", "control* excluded", id="unaffected siblings"),
        pytest.param(
            "a:g,h b:g,h d:a,x m:y,b k+:d,m", "excluded excluded parent parent proband*", id="cousins"
        ),
    ],
)
def test_each_family_form_has_its_fate(pedigree, expected):
    cohort = family(pedigree)
    assert fates(cohort) == expected
    assert (cohort.roles.query("role == 'excluded'")["reason"] != "").all()


def test_the_family_of_an_excluded_proband_gives_no_controls():
    cohort = family("d m k+:d,m s:d,m").exclude_samples(np.arange(4) == 2, "low call rate")
    assert set(cohort.roles["reason"]) == {"relative of an excluded case"}


def test_an_excluded_parent_leaves_a_case():
    assert fates(family("d m k+:d,m").exclude_samples(np.arange(3) == 0, "low call rate")) == "parent case*"


@pytest.mark.parametrize(
    ("pedigree", "message"),
    [
        ("a:b,m b:a,m", r"loop: (a -> b -> a|b -> a -> b)"),
        ("a:a,m", "loop: a -> a"),
        ("k:d,d", "both the father"),
    ],
)
def test_impossible_pedigrees_are_named(pedigree, message):
    with pytest.raises(InputError, match=message):
        fates(family(pedigree))


@given(st.integers(0, 10_000))
def test_roles_of_random_pedigrees(seed):
    rng = np.random.default_rng(seed)
    rows, ancestors = [], {}
    for number in range(14):
        parents = [f"p{k}" for k in rng.choice(number, 2, replace=False)] if number > 6 else []
        if number < 2 or rng.random() < 0.75:
            rows.append([f"p{number}", *(parents or ["", ""]), rng.choice([0, 0, 0, 0, 1, np.nan])])
        else:
            parents = []
        ancestors[f"p{number}"] = {f"p{number}"}.union(*(ancestors[parent] for parent in parents))
    cohort, shuffled = cohort_of(rows), cohort_of([rows[k] for k in rng.permutation(len(rows))])
    roles, again = (c.roles.set_axis(c.samples["IID"]).sort_index() for c in (cohort, shuffled))
    pd.testing.assert_frame_equal(roles.drop(columns="family"), again.drop(columns="family"))
    ill = roles["family"][[name for name, *_, status in rows if status == 1]]
    assert not roles.query("role == 'control'")["family"].isin(ill).any()
    lines = [ancestors[name] for name in roles.index[roles["matchable"]]]
    assert sum(map(len, lines)) == len(set().union(*lines))
