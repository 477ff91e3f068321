"""A locus's evidence taken apart: by design, by prior, and by linkage with its neighbours."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from bayesmclr.arrays import Floats, Ints
from bayesmclr.assoc import screen
from bayesmclr.cohort import Cohort
from bayesmclr.genotypes.linkage import unit_rows
from bayesmclr.io.text import first_positions
from bayesmclr.report.blocks import Estimate
from bayesmclr.report.loci import Z_95, Locus, confidence_interval
from bayesmclr.report.results import Results
from bayesmclr.report.wording import number, p_value
from bayesmclr.strata import Strata

PRIOR_SCALES = (0.05, 0.2, 0.8)
_LD_PEOPLE = 2000


def by_design(study: Results, loci: Sequence[Locus]) -> dict[str, list[Estimate]]:
    """Each locus's effect from transmissions, from unrelated controls, and from both.

    Empty unless the study has both, and its genotypes can be read. In the second, probands count as
    ordinary cases.
    """
    cohort, strata = study.genotyped, study.compared
    if cohort is None or strata is None or not loci or not {"proband", "control"} <= study.roles.keys():
        return {}
    names = pd.Series([locus.variant_id for locus in loci], dtype=str)
    rows = np.flatnonzero(first_positions(cohort.variants["variant_id"], names) >= 0)
    few = replace(cohort, variants=cohort.variants.iloc[rows], genotypes=cohort.genotypes.take_variants(rows))
    designs = {
        "Trios only": Strata.from_trios(few),
        "Unrelated only": Strata(strata.table.replace({"role": {"proband": "case"}})),
        "Combined": strata,
    }
    found: dict[str, list[Estimate]] = {name: [] for name in names}
    for label, design in designs.items():
        if not design.effective_sample_size:
            continue
        table = screen(few, design, batch_check=False, threads=1).table.dropna(subset="beta")
        for row in table.to_dict("records"):
            detail = f"p = {p_value(row['neg_log_10_p_value'])}"
            found[row["variant_id"]].append(Estimate(label, row["beta"], *confidence_interval(row), detail))
    return found


def by_prior(beta: float, error: float) -> list[Estimate]:
    """The posteriors and Bayes factors of a normal likelihood under zero-centred normal priors.

    Examples
    --------
    >>> [round(estimate.beta, 2) for estimate in by_prior(0.4, 0.2)]
    [0.02, 0.2, 0.38]
    """
    estimates = []
    for scale in PRIOR_SCALES:
        kept = scale**2 / (scale**2 + error**2)
        mean, reach = kept * beta, Z_95 * error * np.sqrt(kept)
        log_factor = (np.log1p(-kept) + kept * (beta / error) ** 2) / 2 / np.log(10)
        detail = f"log₁₀ Bayes factor {number(log_factor, '.1f')}"
        estimates.append(Estimate(f"Prior SD {scale}", mean, mean - reach, mean + reach, detail))
    return estimates


def linkage(cohort: Cohort, lead: int, variants: Ints) -> Floats:
    """The squared correlation of `variants` with `lead`, in up to 2,000 people taken evenly."""
    people = len(cohort.samples)
    genotypes = cohort.genotypes.take_people(np.arange(0, people, -(-people // _LD_PEOPLE)))
    first = unit_rows(genotypes.dosages(np.array([lead])))[0]
    blocks = genotypes.blocks(variants, cells=2**23)
    return np.concatenate([unit_rows(genotypes.dosages(block)) @ first for block in blocks]) ** 2
