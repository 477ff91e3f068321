import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from bayesmclr.genotypes import MISSING, Genotypes, Store
from bayesmclr.genotypes.packing import pack


def test_codes_are_those_of_the_bed_specification():
    assert pack(np.array([[2, MISSING, 1, 0]])).tolist() == [[0b11_10_01_00]]


@given(st.lists(st.integers(1, 11), min_size=1, max_size=3), st.integers(0, 99), st.booleans())
def test_views_read_like_plain_indexing(sizes, seed, fractional):
    rng = np.random.default_rng(seed)
    levels = [np.nan, 0, 1, 2, *([0.5, 1.25] * fractional)]
    parts = [rng.choice(levels, (7, size)) for size in sizes]
    views = [
        Genotypes.from_stores(Store.from_values(part[:3]), Store.from_values(part[3:])) for part in parts
    ]
    people, variants, swap = (
        rng.permutation(sum(sizes))[: rng.integers(1, 30)],
        rng.permutation(7),
        rng.random(7) < 0.5,
    )
    people = np.sort(people) if seed % 2 else people
    view = Genotypes.side_by_side(views).take_people(people).take_variants(variants, swap=swap)
    expected = np.hstack(parts)[variants][:, people]
    expected[swap] = 2 - expected[swap]
    np.testing.assert_array_equal(view.dosages(np.arange(7)), expected)
    np.testing.assert_array_equal(view.calls(np.arange(7)), np.where(expected % 1 == 0, expected, MISSING))
