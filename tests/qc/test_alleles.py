import numpy as np
import pandas as pd
import pytest

from bayesmclr.cohort import VARIANT_TYPES
from bayesmclr.qc.alleles import align_variants


def table(*rows):
    """Each row is ``ID CHROMOSOME POSITION EFFECT OTHER``."""
    return pd.DataFrame([row.split() for row in rows], columns=[*VARIANT_TYPES]).astype(VARIANT_TYPES)


@pytest.mark.parametrize(
    ("ours", "theirs", "fate"),
    [
        ("A G", "A G", "same"),
        ("A G", "g a", "swapped"),
        ("A G", "T C", "flipped"),
        ("A G", "C T", "flipped and swapped"),
        ("A G", "A C", "alleles differ"),
        ("A T", "A T", "ambiguous strand"),
        ("C G", "G C", "ambiguous strand"),
        ("A G", "3 1", "swapped"),
        ("1 2", "2 1", "swapped"),
        ("A G", "1 2", "alleles differ"),
        ("A G", "0 G", "same"),
        ("0 A", "A G", "swapped"),
        ("A G", "0 C", "flipped"),
        ("0 A", "A T", "ambiguous strand"),
        ("A G", "0 0", "alleles differ"),
        ("AT A", "A AT", "swapped"),
        ("AT A", "TA T", "alleles differ"),
        ("A G", "AC GC", "same"),
    ],
)
def test_fates(ours, theirs, fate):
    alignment = align_variants(table(f"rs1 1 500 {ours}"), table(f"other 1 500 {theirs}"))
    assert alignment.fate.tolist() == alignment.other_fate.tolist() == [fate]
    assert alignment.swap.tolist() == ["swapped" in fate]
    assert alignment.rows.tolist() == [-1 if fate in ("alleles differ", "ambiguous strand") else 0]


def test_variants_at_one_site_are_told_apart_by_their_alleles():
    ours = table("a 1 50 C A", "b 1 50 G A", "c 1 50 AT A", "d 1 50 A AT", "e 1 52 CT C", "f 1 50 C A")
    theirs = table("p 1 50 A AT", "q 1 50 GTCT GTC", "r 1 50 A G", "s 1 50 AT A", "f 1 50 C A")
    alignment = align_variants(ours, theirs)
    assert alignment.rows.tolist() == [-1, 2, 3, 0, 1, 4]
    assert alignment.fate[0] == "repeated"


def test_two_builds_are_joined_by_id_and_never_by_position():
    ours = table(*(f"rs{n} 1 {100 * n} A G" for n in range(1, 9)))
    theirs = table(*(f"rs{n} 1 {100 * n + 100} A G" for n in range(1, 8)))
    alignment = align_variants(ours, theirs)
    assert alignment.two_builds
    assert alignment.rows.tolist() == [0, 1, 2, 3, 4, 5, 6, -1]


def test_positions_that_say_nothing_join_nothing():
    first, second = (table(*(f"{name}{n} 1 {n} A B" for n in range(1, 5))) for name in "xy")
    assert (align_variants(first, second).rows == -1).all()
    unplaced = table("0:0:G:A 0 0 A G", "rs1 0 0 A G")
    assert align_variants(unplaced, table("rs1 3 900 A G", "0:0:G:A 0 0 A G")).rows.tolist() == [-1, 0]


def test_hla_markers_are_joined_by_id_and_have_no_strand():
    ids = ["HLA_A*01:02", "AA_B_97_31324201_exon3_V", "HLA_DRB1_0401", "HLA-DRB1*04:01"]
    ours = table(
        *(f"{name} 6 900 {pair}" for name, pair in zip(ids, ["T A", "T A", "P A", "p a"], strict=True))
    )
    pairs = ["A T", "T A", "A T", "P_0401 A"]
    theirs = table(*(f"{name} 6 77 {pair}" for name, pair in zip(ids, pairs, strict=True)))[::-1]
    alignment = align_variants(ours, theirs)
    assert alignment.rows.tolist() == [3, 2, 1, 0]
    assert alignment.fate.tolist() == ["swapped", "same", "swapped", "same"]


def palindrome_fates(ours, theirs, *, flips, noise=0.0):
    """The fates of A/T SNPs of these frequencies, beside 400 unambiguous SNPs."""
    rng = np.random.default_rng(0)
    common = rng.uniform(0.05, 0.95, 400)
    first = table(*(f"v{n} 1 {1000 + n} {'A G' if n < 400 else 'A T'}" for n in range(400 + len(ours))))
    second = first.copy()
    second.loc[: flips - 1, ["effect_allele", "other_allele"]] = ["T", "C"]
    drifted = np.clip(common + rng.normal(0, noise, 400), 0, 1)
    alignment = align_variants(
        first, second, reference_frequency=np.r_[common, ours], other_frequency=np.r_[drifted, theirs]
    )
    return alignment.fate[400:].tolist()


def test_palindromes_are_resolved_by_frequency_when_clear():
    fates = palindrome_fates([0.1, 0.1, 0.45, 0.1], [0.12, 0.88, 0.55, np.nan], flips=100)
    assert fates == ["same", "flipped and swapped", "ambiguous strand", "ambiguous strand"]


def test_palindromes_are_never_flipped_on_a_shared_strand():
    assert palindrome_fates([0.1, 0.45, 0.1], [0.1, 0.55, 0.9], flips=0) == [
        "same",
        "same",
        "ambiguous strand",
    ]


def test_palindromes_that_a_strand_tool_left_behind_are_noticed():
    fates = palindrome_fates([0.1] * 10 + [0.48], [0.9] * 5 + [0.1] * 5 + [0.52], flips=0)
    assert fates == ["flipped and swapped"] * 5 + ["same"] * 5 + ["ambiguous strand"]


def test_frequency_is_trusted_less_between_distant_populations():
    assert palindrome_fates([0.35], [0.65], flips=100) == ["flipped and swapped"]
    assert palindrome_fates([0.35], [0.65], flips=100, noise=0.2) == ["ambiguous strand"]
