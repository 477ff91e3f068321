"""The conditional likelihood as a long table, for R's ``survival::clogit``."""

import re
from functools import partial

import numpy as np
import pandas as pd

from bayesmclr.arrays import Ints
from bayesmclr.errors import InputError
from bayesmclr.genotypes.rows import LANES
from bayesmclr.likelihood import design as layout
from bayesmclr.likelihood.analysis import Analysis
from bayesmclr.likelihood.score import ScoreTest
from bayesmclr.report.exports.job import Output, Plan, Request, lacking
from bayesmclr.runtime.files import write_tsv
from bayesmclr.runtime.parallel import split

MOST_ROWS, MOST_LEADS = 20_000_000, 20
MEMBERS = {
    layout.CASE: "case",
    layout.CONTROL: "control",
    layout.PROBAND: "proband",
    layout.COMPLEMENT: "complement",
    layout.OTHER_PSEUDO_CONTROL: "pseudo-control",
    layout.SIBSHIP: "sibship",
}
PREFIX = "x_"
"""What the name of a covariate or a conditioning variant starts with, so that R can read it."""


def clogit(request: Request) -> Plan:
    """A row for each member of each set at each variant, pseudo-controls included."""
    study = request.study
    if study.genotyped is None:
        return lacking("It needs the cohort, with its genotype files in place.")
    if (study.compared or study.strata) is None:
        return lacking("It needs strata.")
    if (analysis := study.analysis) is None:
        return lacking("The covariates were not saved with these results. Screen again.")
    names, notes = list(dict.fromkeys(request.variants)), []
    if not names and study.scan is not None:
        names = study.scan.loci["variant_id"].head(MOST_LEADS).tolist()
        if len(study.scan.loci) > MOST_LEADS:
            notes.append(f"It has the leads of the first {MOST_LEADS} loci. Name the variants to get others.")
    if not names:
        return lacking("There is no hit to write. Name the variants.")
    jobs = list(analysis.trusted(analysis.cohort.variant_positions(names)))
    if (rows := sum(len(test.terms.rows) * len(variants) for test, variants, _ in jobs)) > MOST_ROWS:
        raise InputError(
            f"The clogit table of {len(names):,} variants would have {rows:,} rows, and the limit is "
            f"{MOST_ROWS:,}. Name fewer variants."
        )
    table = pd.concat(
        [_long(analysis, test, block) for test, variants, _ in jobs for block in split(variants, LANES)]
    )
    if extra := [name for name in table if name == "offset" or name.startswith(PREFIX)]:
        table = table.fillna(dict.fromkeys(extra, 0))
        terms = " + ".join("offset(offset)" if name == "offset" else name for name in extra)
        notes.append(f"The screen's model is case ~ genotype + {terms} + strata(stratum).")
    if any(test.terms is not test.design.terms for test, *_ in jobs):
        notes.append("Where the controls could not be relied on, it holds transmissions alone.")
    if any(trust.corrected.any() for *_, trust in jobs):
        notes.append("The screen allows for the sources' errors, and R will not.")
    if (enrichment := max(trust.enrichment.max() for *_, trust in jobs)) > 1.001:
        notes.append(
            f"Affected siblings enrich each other, so R's estimates are {enrichment:.3f} times too large."
        )
    if (overfit := max(test.overfit for test, *_ in jobs)) > 1:
        notes.append(
            f"With so many covariates, R's estimates and chi-squares are about {overfit:.2f} times too large."
        )
    if any(test.terms.clusters for test, *_ in jobs):
        notes.append("Some affected people are related, so R's standard errors need cluster(family).")
    return Plan([Output("clogit.tsv", len(table), partial(write_tsv, table))], notes)


def _long(analysis: Analysis, test: ScoreTest, variants: Ints) -> pd.DataFrame:
    design, terms, cohort = test.design, test.terms, analysis.cohort
    tile, adjusted = design.tile(variants), analysis.contrasts(design.inheritance).columns(terms)
    values = test.values(tile)[terms.rows].T
    lane, entry = np.nonzero(np.isfinite(values) & adjusted.notna().all(axis=1).to_numpy()[terms.rows])
    row, stratum = terms.rows[entry], terms.member_of[entry]
    people = cohort.samples[["FID", "IID"]].iloc[design.person[row]]
    table = pd.DataFrame(
        {
            "variant_id": cohort.variants["variant_id"].array.take(variants[lane]),
            "stratum": stratum + 1,
            "case": terms.is_case[entry].astype(np.int8),
            "genotype": values[lane, entry],
            "member": pd.Series(design.kind[row]).map(MEMBERS).astype(str).array,
            "FID": people["FID"].array,
            "IID": people["IID"].array,
            "family": np.where(
                terms.cluster[stratum] > 0, terms.cluster[stratum], terms.clusters + 1 + stratum
            ),
        }
    )
    offsets = test.adjustment.offset[row] if test.adjustment else np.zeros(len(row))
    if tile.offsets is not None:
        offsets = offsets + tile.offsets[row, lane]
    if offsets.any():
        table["offset"] = offsets
    for name, column in adjusted.items():
        plain = PREFIX + re.sub(r"\W", "_", str(name), flags=re.ASCII)
        while plain in table:
            plain += "_"
        table[plain] = column.to_numpy()[row]
    return table
