"""The combined analysis of trios and unrelated people (Nagelkerke et al. 2004; Epstein et al. 2005)."""

from dataclasses import dataclass, replace

import numpy as np

from bayesmclr.arrays import Bools, Ints
from bayesmclr.assoc.population.allele_tables import Tables
from bayesmclr.assoc.scan import Scan
from bayesmclr.assoc.variant_loop import Columns, Test, joined, scan_blocks, scan_of, untested
from bayesmclr.chromosomes import by_inheritance
from bayesmclr.cohort import Cohort
from bayesmclr.errors import InputError
from bayesmclr.genotypes.rows import LANES
from bayesmclr.likelihood.design import CASE, COMPLEMENT, CONTROL, PROBAND, Design
from bayesmclr.likelihood.score import Scores, ScoreTest
from bayesmclr.likelihood.terms import Terms
from bayesmclr.numerics.tails import normal_log_p
from bayesmclr.results import counted
from bayesmclr.runtime.parallel import split
from bayesmclr.strata import Strata

BATCH_LIMIT = 3.29
"""A test of pooling fails beyond this |z|: one null variant in a thousand."""
CHECKS = ("control_pooling_z", "case_pooling_z")


def combined(cohort: Cohort, *, batch_check: bool, p_values: str, threads: int | None) -> Scan:
    """Pool trios, cases and controls as if all came from one randomly mating population.

    In that model, transmitted alleles and cases' alleles share one frequency, and untransmitted alleles and
    controls' share another. So the likelihood is that of one 2 x 2 table, whose log odds ratio is beta. The
    score's variance is taken from the genotypes, so that it does not rest on Hardy-Weinberg proportions.

    Two tests ask whether the samples may be pooled: untransmitted alleles against controls, and probands
    against cases. With `batch_check`, p is no smaller than the trios' alone wherever either fails, and
    everywhere if they fail across the genome.

    Examples
    --------
    >>> import bayesmclr as bm
    >>> cohort = bm.simulate(trios=300, cases=0, controls=300, variants=500).cohort
    >>> bm.screen(cohort, method="combined").facts["may be pooled"]
    'no'
    """
    roles = cohort.roles
    chosen = roles["matchable"].to_numpy()
    role = roles.loc[chosen, "role"]
    if (probands := int((role == "proband").sum())) in (0, len(role)):
        raise InputError(
            f"The combined analysis needs trios and unrelated people, and this study has "
            f"{counted(probands, 'trio')} and {len(role) - probands:,} unrelated. Choose tdt or armitage."
        )
    everyone = Strata(cohort.samples.loc[chosen, ["FID", "IID"]].assign(stratum="all", role=role))
    count = len(cohort.variants)
    jobs: list[tuple[Test, Ints]] = []
    for inheritance, variants in by_inheritance(cohort, np.arange(count)):
        design = Design.of(cohort, everyone, inheritance)
        test = _Pooling.of(design, p_values == "saddlepoint")
        jobs += [(test, block) for block in split(variants, 16 * LANES)]
    columns = scan_blocks(jobs, count, threads, into=untested(count))

    checks = np.array([columns[name] for name in CHECKS])
    tests = np.isfinite(checks).sum(axis=0)
    statistic = np.nansum(checks**2, axis=0)
    log_p = np.select([tests == 1, tests == 2], [normal_log_p(np.sqrt(statistic)), -statistic / 2], np.nan)
    columns["neg_log_10_pooling_p_value"] = np.abs(log_p) / np.log(10)
    columns["unpoolable"] = (np.abs(checks) > BATCH_LIMIT).any(axis=0)
    notes = []
    if siblings := int((roles["role"] == "proband").sum()) - probands:
        notes.append(f"This method takes one trio a family, so {counted(siblings, 'proband')} sat out.")
    # A few gross artefacts, which are dealt with one by one, must not sway the verdict on all the rest.
    inflation = float(np.nansum(np.minimum(checks**2, BATCH_LIMIT**2)) / max(tests.sum(), 1))
    poolable = inflation < 1 + max(0.05, 3 * np.sqrt(2 / max(tests.sum(), 1)))
    # With no informative parent, nothing supports a variant that failed.
    pooled, family = columns["neg_log_10_p_value"], np.nan_to_num(columns.pop("family_strength"))
    np.minimum(pooled, family, out=pooled, where=batch_check & (columns["unpoolable"] | (not poolable)))
    if not poolable:
        outcome = (
            "every p-value is held to the trios' alone; z and beta are still pooled"
            if batch_check
            else "pooling them gives false positives"
        )
        notes.append(
            f"The trios and the unrelated people differ in allele frequencies (lambda {inflation:.2f}), so "
            f"{outcome}. Method mclr matches them by ancestry instead."
        )
    facts: dict[str, float | str] = {
        "lambda of the pooling tests": inflation,
        "may be pooled": "yes" if poolable else "no",
        "variants that fail them": int(columns["unpoolable"].sum()),
    }
    return scan_of(cohort, "combined", columns, notes, facts)


@dataclass(frozen=True, eq=False)
class _Pooling:
    """The tests on one design. `checks` follow `CHECKS`."""

    pooled: ScoreTest
    family: ScoreTest
    checks: tuple[Terms, Terms]
    guarded: bool

    @classmethod
    def of(cls, design: Design, guarded: bool) -> "_Pooling":
        kind = design.kind
        # On X, a daughter's complement repeats her father's allele, so it is no independent control.
        independent = (design.ploidy == 1) | (design.inheritance != "X")
        untransmitted, affected = (kind == COMPLEMENT) & independent, (kind == PROBAND) | (kind == CASE)

        def contrast(first: Bools, second: Bools) -> Terms:
            rows = np.flatnonzero(first | second)
            return Terms.gather(rows, design.ploidy[rows], first[rows])

        pooled = ScoreTest(design, contrast(affected, untransmitted | (kind == CONTROL)), None)
        checks = contrast(untransmitted, kind == CONTROL), contrast(kind == PROBAND, kind == CASE)
        return cls(pooled, replace(pooled, terms=design.family_terms), checks, guarded)

    def __call__(self, variants: Ints) -> Columns:
        columns = joined(map(self._tabulate, split(variants, LANES)))
        pooled, family = (Scores.of([columns.pop(name).T]) for name in ("pooled", "family"))
        log_p, family_log_p = normal_log_p(pooled.z), normal_log_p(family.z)
        if self.guarded:
            log_p = self.pooled.log_p(variants, pooled)
            family_log_p = self.family.log_p(variants, family)
        return columns | {
            "z": pooled.z,
            "family_z": family.z,
            "family_strength": np.abs(family_log_p) / np.log(10),
            "neg_log_10_p_value": np.abs(log_p) / np.log(10),
        }

    def _tabulate(self, variants: Ints) -> Columns:
        design, terms = self.pooled.design, self.pooled.terms
        tile = design.tile(variants)
        columns = Tables.of(terms, tile.values, design.ploidy).estimates(
            terms.is_case.sum() / max(len(terms.rows), 1)
        )
        for name, check in zip(CHECKS, self.checks, strict=True):
            tables = Tables.of(check, tile.values, design.ploidy)
            columns[name] = tables.z(tables.person_variance)
        return columns | {
            "effect_allele_frequency": design.frequency(tile.values),
            "pooled": self.pooled.sums(tile).T,
            "family": self.family.sums(tile).T,
        }
