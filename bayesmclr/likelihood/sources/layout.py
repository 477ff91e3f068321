"""The sources of a design, and the comparisons between them that no true effect can move.

Within a set, a row's genotype is taken as

    x = the set's mean + b * (its share of the effect) + (its source's offset) + noise.

Sums of x by status and by source are then normal, with means that are linear in b and in the offsets. The
combinations of those sums whose mean is free of b are the *checks*. They compare untransmitted alleles with
controls, one set of controls with another, and probands with cases.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from bayesmclr.arrays import Bools, Floats, Ints
from bayesmclr.likelihood.chances import chances, whiten
from bayesmclr.likelihood.design import CASE, COMPLEMENT, CONTROL, PROBAND, Design
from bayesmclr.likelihood.score import ScoreTest
from bayesmclr.likelihood.terms import Terms

MOST_SOURCES = 10
"""Past this many, the smallest sources count as one."""
GROUPS = {CONTROL: "controls", CASE: "cases", PROBAND: "trios", COMPLEMENT: "trios"}


@dataclass(frozen=True, eq=False)
class Source:
    """People who may share an offset.

    Attributes
    ----------
    cells
        Which cells of the `Layout` they are.
    is_guess
        It is a part of a file, which may or may not have been typed apart from the rest.
    """

    name: str
    cells: Bools
    is_guess: bool = False


@dataclass(frozen=True, eq=False)
class Pattern:
    """The linear model, at variants that just some cells have. Its statistics are the score, then the checks.

    Attributes
    ----------
    checks
        Shape (checks, cells): each check as a combination of the cells' centred sums.
    covariance
        Shape (statistics, statistics, cells): what a unit of variance in each cell contributes.
    loads
        Shape (statistics, sources): the mean that a unit offset in each source gives.
    freedom
        Each cell's degrees of freedom within the sets.
    enrichment
        How many times larger an effect looks, because affected siblings enrich each other.
    """

    checks: Floats
    covariance: Floats
    loads: Floats
    freedom: Floats
    enrichment: float


@dataclass(frozen=True, eq=False)
class Layout:
    """A test's rows in *cells*: rows of one source, kind, ploidy and number of affected siblings.

    Attributes
    ----------
    terms
        The test's sets, with the complement as each trio's only pseudo-control.
    cell
        The cell of each entry of `terms`.
    cells
        A row for each cell.
    """

    test: ScoreTest
    terms: Terms
    cell: Ints
    cells: pd.DataFrame
    sources: list[Source]
    _patterns: dict[bytes, Pattern] = field(default_factory=dict)

    @classmethod
    def of(cls, test: ScoreTest) -> "Layout":
        """The layout of a test on a design's main terms."""
        design, known = test.design, test.design.is_distinct
        if test.adjustment:
            known = known & ~np.isnan(test.adjustment.columns[:, 0])
        terms = test.terms.among(known[test.terms.rows])
        samples, person, kind = design.cohort.samples, design.person[terms.rows], design.kind[terms.rows]
        declared = samples["source_declared"].eq(True) if "source_declared" in samples else False
        copies = design.ploidy[terms.rows]
        if design.inheritance == "X":  # A daughter and her complement differ only in the mother's allele.
            copies = np.where(terms.count(design.kind == COMPLEMENT)[terms.member_of] > 0, 1, copies)
        entries = pd.DataFrame(
            {
                "source": _with_the_smallest_pooled(samples["source"].iloc[person]),
                "declared": np.broadcast_to(declared, len(samples))[person],
                "file": np.where(declared, design.cohort.files, "")[person],
                "kind": kind,
                "ploidy": copies,
                "siblings": np.where(design.is_unrelated[terms.rows], 0, _affected_siblings(design)[person]),
            }
        )
        groups = entries.groupby([*entries])
        cells = groups.size().reset_index(name="size")
        sources = _sources(cells) if terms.count(design.is_unrelated).any() else []
        return cls(test, terms, groups.ngroup().to_numpy(), cells, sources)

    @property
    def matters(self) -> bool:
        """Whether there is a source to check, or a sibship whose enrichment reaches the controls."""
        return bool(self.sources) or bool(self.cells["siblings"].any() and self.test.design.compares(CONTROL))

    @cached_property
    def holds_dosages(self) -> Bools:
        """Which sources have nothing but dosages."""
        design = self.test.design
        typed = ~design.cohort.genotypes.dosage_people[design.person[self.terms.rows]]
        return ~self.membership[:, self.cell[typed]].any(axis=1)

    @cached_property
    def width(self) -> int:
        """The number of checks when every cell has the variant. Other patterns are padded to it."""
        return len(self._model(np.ones(len(self.cells), bool))[0])

    def pattern(self, present: Bools) -> Pattern:
        """The model at variants that these cells have."""
        if (key := present.tobytes()) not in self._patterns:
            checks, weights, terms, cell = self._model(present)
            spare = max(self.width - len(checks), 0)
            checks = np.pad(checks[: self.width], [(0, spare), (0, 0)])
            weights = np.pad(weights[:, : self.width + 1], [(0, 0), (0, spare)])
            by_cell = [weights[cell == number] for number in range(len(self.cells))]
            totals = np.array([part.sum(axis=0) for part in by_cell]).T
            half = self.cells["ploidy"].to_numpy() / 2
            plain, enriched = (
                totals[0] @ self._effect(siblings=False),
                totals[0] @ self._effect(siblings=True),
            )
            self._patterns[key] = Pattern(
                checks,
                np.stack([part.T @ part for part in by_cell], axis=2),
                totals @ (self.membership * half).T,
                np.bincount(cell, 1 - 1 / np.diff(terms.starts)[terms.member_of], len(self.cells)),
                float(enriched / plain) if plain > 1e-9 else 1.0,
            )
        return self._patterns[key]

    @cached_property
    def membership(self) -> Bools:
        """Shape (sources, cells)."""
        return np.array([source.cells for source in self.sources], bool).reshape(-1, len(self.cells))

    def _effect(self, *, siblings: bool) -> Floats:
        """Each cell's share of a true effect. An affected sibling adds half of theirs to a trio's rows."""
        affected = self.cells["kind"].isin([CASE, PROBAND]).to_numpy()
        return (
            (affected + siblings * self.cells["siblings"].to_numpy() / 2)
            * self.cells["ploidy"].to_numpy()
            / 2
        )

    def _model(self, present: Bools) -> tuple[Floats, Floats, Terms, Ints]:
        """The checks by cell; each statistic's weight on each entry; and those entries' sets and cells."""
        cell_of_row = np.zeros(len(self.test.design.kind), np.int64)
        cell_of_row[self.terms.rows] = self.cell
        entries = present[self.cell]
        # A set that lacks a side adds nothing to the score, but its sources can still be compared.
        sets = np.unique(self.terms.member_of[entries], return_inverse=True)[1]
        starts, rows = np.r_[0, np.cumsum(np.bincount(sets))], self.terms.rows[entries]
        terms = Terms(rows, starts, *np.zeros((3, len(starts) - 1), np.int64))
        cell, adjustment = cell_of_row[rows], self.test.adjustment

        half = self.cells["ploidy"].to_numpy() / 2
        candidates = np.vstack([self._effect(siblings=False), self.membership * half]).T
        weights = whiten(candidates[cell], np.ones(len(cell)), starts)
        if adjustment:  # The sums are taken of what the covariates leave.
            weights -= adjustment.projection[:, rows].T @ (adjustment.columns[rows].T @ weights)
        sizes, axes = np.linalg.eigh(weights.T @ weights)
        axes = axes[:, sizes > 1e-3] / np.sqrt(sizes[sizes > 1e-3])
        effect = self._effect(siblings=True)[cell] @ weights @ axes
        if effect.any():
            axes = axes @ np.linalg.svd(effect[None])[2][1:].T

        score, compared = np.zeros(len(cell_of_row)), self.terms.among(entries)
        if len(compared):
            predictor = adjustment.predictor[compared.rows] if adjustment else np.zeros(len(compared.rows))
            score[compared.rows] = compared.is_case - chances(compared, predictor)[0]
        return (candidates @ axes).T, np.column_stack([score[rows], weights @ axes]), terms, cell


def _with_the_smallest_pooled(sources: pd.Series) -> pd.Series:
    sizes = sources.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    if len(sizes) > MOST_SOURCES:
        sources = sources.where(sources.isin(sizes.index[: MOST_SOURCES - 1]), "the smaller sources")
    return sources.reset_index(drop=True)


def _affected_siblings(design: Design) -> Ints:
    """For each person, how many other affected children their parents have, genotyped well or not."""
    cohort = design.cohort
    everyone = pd.concat([cohort.samples, cohort.excluded_samples], ignore_index=True)
    counts = (everyone["status"] == 1) & (everyone["father"] != "") & (everyone["mother"] != "")
    if "reason" in everyone:  # A second sample of one child is no sibling.
        counts &= ~everyone["reason"].fillna("").str.contains("duplicate")
    children = everyone[counts].groupby(["FID", "father", "mother"])["IID"].transform("size") - 1
    return children.reindex(range(len(cohort.samples)), fill_value=0).to_numpy()


def _sources(cells: pd.DataFrame) -> list[Source]:
    """The named sources, the parts of any file that may hide several, and those that may share an error.

    Where two would explain a difference equally well, the earlier is the suspect. Controls come first.
    """
    group, names = cells["kind"].map(GROUPS).to_numpy(), cells["source"].to_numpy()
    named = [Source(name, names == name) for name in pd.unique(names)]
    parts = []
    for source in named:
        hidden = source.cells & ~cells["declared"].to_numpy()
        if len({*group[source.cells]}) > 1:
            for part in pd.unique(group[hidden]):
                parts.append(Source(f"{source.name} ({part})", hidden & (group == part), is_guess=True))

    # Batches from one array or one imputation share their errors, and would otherwise clear each other.
    shared = [Source(file, (cells["file"] == file).to_numpy()) for file in cells["file"].unique() if file]
    for kind in ("controls", "cases"):
        for among in (named, named + parts):
            if alike := [source for source in among if (group[source.cells] == kind).all()]:
                shared.append(_together(alike, kind))

    distinct: dict[bytes, Source] = {}
    for source in (*named, *parts, *shared):
        if not source.cells.all():
            distinct.setdefault(source.cells.tobytes(), source)
    rank = pd.Index(["controls", "cases", "trios"]).get_indexer(group)
    return sorted(distinct.values(), key=lambda source: (rank[source.cells].max(), source.is_guess))


def _together(sources: list[Source], kind: str) -> Source:
    names = [source.name for source in sources]
    name = " + ".join(names) if len(names) <= 3 else f"a group of {len(names)} sources of {kind}"
    cells = np.any([source.cells for source in sources], axis=0)
    return Source(name, cells, any(source.is_guess for source in sources))
