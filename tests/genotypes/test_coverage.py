from dataclasses import replace

import numpy as np
import pytest

import bayesmclr as bm


def study(variants=1000, **faults):
    sources = {"public": {"controls": 100, **faults}}
    return bm.simulate(trios=30, cases=0, controls=100, variants=variants, spacing=5000, sources=sources)


def test_every_variant_of_one_clean_source_is_well_typed():
    assert bm.simulate(trios=30, cases=25, controls=50, variants=500).cohort.well_typed.all()


@pytest.mark.parametrize("declared", [True, False])
def test_a_variant_that_the_controls_lack_is_not(declared):
    simulated = study(absent=0.95)
    cohort = simulated.cohort
    if not declared:
        cohort = replace(cohort, samples=cohort.samples.assign(source="one"))
    assert np.array_equal(cohort.well_typed, simulated.table["public_fault"] != "absent")


def test_imputed_variants_count_only_where_few_are_typed():
    many, few = study(4000, imputed=0.5), study(imputed=0.8)
    assert many.cohort.well_typed[many.table["public_fault"] == "none"].all()
    assert many.table["public_r2"][many.cohort.well_typed].mean() > 0.995
    assert many.cohort.comparable[many.table["public_estimated_r2"] > 0.99].all()
    assert not many.cohort.comparable[many.table["public_estimated_r2"] < 0.85].any()
    quality = few.table["public_estimated_r2"]
    assert few.cohort.well_typed[quality > 0.9].all()
    assert (quality < 0.6).any()
    assert not few.cohort.well_typed[quality < 0.6].any()
