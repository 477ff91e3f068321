"""The conditional likelihood as a long table, for R's ``survival::clogit``."""

from functools import partial
from typing import cast

import numpy as np
import pandas as pd

from bayesmclr.arrays import Ints
from bayesmclr.assoc.matched.screen import CODINGS, GenotypeModel
from bayesmclr.chromosomes import by_inheritance
from bayesmclr.errors import InputError
from bayesmclr.genotypes.rows import LANES, as_floats
from bayesmclr.likelihood import design as layout
from bayesmclr.likelihood.design import Coding, Design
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
}


def clogit(request: Request) -> Plan:
    """A row for each member of each set at each variant, pseudo-controls included."""
    study, options = request.study, request.study.options("screen")
    if (cohort := study.genotyped) is None:
        return lacking("It needs the cohort, with its genotype files in place.")
    if (strata := study.compared or study.strata) is None:
        return lacking("It needs strata.")
    names, notes = list(dict.fromkeys(request.variants)), []
    if not names and study.scan is not None:
        names = study.scan.loci["variant_id"].head(MOST_LEADS).tolist()
        if len(study.scan.loci) > MOST_LEADS:
            notes.append(f"It has the leads of the first {MOST_LEADS} loci. Name the variants to get others.")
    if not names:
        return lacking("There is no hit to write. Name the variants.")
    coding = CODINGS[cast(GenotypeModel, study.scan.genotype_model if study.scan else "multiplicative")][0]
    pseudo_controls = options.get("pseudo_controls", "complement")
    jobs = [
        (Design.of(cohort, strata, inheritance, pseudo_controls=pseudo_controls), variants)
        for inheritance, variants in by_inheritance(cohort, cohort.variant_positions(names))
    ]
    if (rows := sum(len(design.terms.rows) * len(variants) for design, variants in jobs)) > MOST_ROWS:
        raise InputError(
            f"The clogit table of {len(names):,} variants would have {rows:,} rows, and the limit is "
            f"{MOST_ROWS:,}. Name fewer variants."
        )
    if any(options.get(name) for name in ("covar", "condition", "residual_axes", "reconstruct_parents")):
        notes.append("It holds no covariate or reconstructed sibship, so R's estimate is not the screen's.")
    if any(design.terms.clusters for design, _ in jobs):
        notes.append("Some affected people are related, so R's usual standard errors can be too small.")
    table = pd.concat(
        [_long(design, block, coding) for design, variants in jobs for block in split(variants, LANES)]
    )
    return Plan([Output("clogit.tsv", len(table), partial(write_tsv, table))], notes)


def _long(design: Design, variants: Ints, coding: Coding) -> pd.DataFrame:
    cohort, terms = design.cohort, design.terms
    values = as_floats(design.coded(design.tile(variants).values, coding))[terms.rows].T
    lane, entry = np.nonzero(np.isfinite(values))
    row = terms.rows[entry]
    people = cohort.samples[["FID", "IID"]].iloc[design.person[row]]
    return pd.DataFrame(
        {
            "variant_id": cohort.variants["variant_id"].array.take(variants[lane]),
            "stratum": terms.member_of[entry] + 1,
            "case": terms.is_case[entry].astype(np.int8),
            "genotype": values[lane, entry],
            "member": pd.Series(design.kind[row]).map(MEMBERS).astype(str).array,
            "FID": people["FID"].array,
            "IID": people["IID"].array,
        }
    )
