"""Structured association by the Mantel-Haenszel test over clusters."""

from typing import TYPE_CHECKING

import numpy as np

from bayesmclr.assoc.population.allele_tables import StratifiedTest
from bayesmclr.assoc.population.unrelated import Sample, map_for, require_mapped
from bayesmclr.assoc.scan import Scan
from bayesmclr.assoc.variant_loop import run_tests, scan_of
from bayesmclr.cohort import Cohort
from bayesmclr.errors import InputError
from bayesmclr.strata import Strata

if TYPE_CHECKING:
    from bayesmclr.ancestry import Eigenmap


def mantel_haenszel(
    cohort: Cohort,
    *,
    strata: Strata | None,
    ancestry: "Eigenmap | None",
    p_values: str,
    seed: int,
    threads: int | None,
) -> Scan:
    """Compare cases' and controls' alleles within `strata`, or else within the eigenmap's clusters.

    z is the Cochran-Mantel-Haenszel statistic of the 2 x 2 tables of alleles, which assumes Hardy-Weinberg
    proportions. The default p does not: it comes from shuffling people within strata.

    Examples
    --------
    >>> import bayesmclr as bm
    >>> cohort = bm.simulate(trios=0, cases=150, controls=150, variants=2000, fst=0.05).cohort
    >>> bm.screen(cohort, method="mantel-haenszel").facts
    {'strata compared': 3}
    """
    if strata is not None:
        sample = Sample.of(cohort, strata=strata.table)
    else:
        ancestry = require_mapped(map_for(cohort, ancestry, seed, threads))
        if ancestry.dims and ancestry.basis is None and ancestry.table["cluster"].nunique() == 1:
            raise InputError(
                "The given eigenmap has coordinates but no clusters, so there is nothing to stratify by. "
                "Add a column 'cluster', give strata, or choose method pc."
            )
        sample = Sample.of(cohort, ancestry=ancestry)
    compared = np.intersect1d(sample.stratum[sample.outcome == 1], sample.stratum[sample.outcome == 0])
    if not len(compared):
        raise InputError(
            f"None of the {len(np.unique(sample.stratum)):,} strata holds both a case and a control, so "
            "there is nobody to compare. Check the strata and the affection status."
        )
    guarded = p_values == "saddlepoint"
    columns = run_tests(
        [(sample, None)], lambda some: StratifiedTest(some, "allele_variance", guarded), threads
    )
    notes = list(sample.notes)
    if strata is None:
        from bayesmclr.assoc.population.genomic_control import absorb_remainder

        columns, remarks = absorb_remainder(sample, columns, p_values)
        notes += remarks
    return scan_of(cohort, "mantel-haenszel", columns, notes, {"strata compared": len(compared)})
