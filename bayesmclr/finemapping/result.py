"""The result of fine-mapping."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING
from zipfile import BadZipFile

import pandas as pd

from bayesmclr.errors import InputError
from bayesmclr.likelihood.settings import AnalysisSettings
from bayesmclr.results import Result, counted
from bayesmclr.runtime.archive import read_fields, write_fields
from bayesmclr.runtime.files import PathLike

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SETS_SUMMARISED = 10


@dataclass(frozen=True, eq=False, repr=False)
class FineMap(Result):
    """Which variants may be causal, in one or more loci. The first six tables have a column ``locus``.

    Attributes
    ----------
    table
        A row for each variant: the columns of ``finemap.tsv``. ``pip`` is the posterior probability that it
        is causal, and ``credible_set`` is missing outside every set.
    sets
        A row for each credible set. ``coverage`` is the probability that it holds a causal variant, and
        ``purity`` the smallest absolute correlation within it.
    effects
        The log relative risk of each set's lead, adjusted for the other leads of its locus.
    signals
        The posterior ``probability`` of each number of ``signals``.
    loci
        A row for each locus, with its learned ``effect_scale`` and its checks of convergence.
    linkage
        The correlation ``r`` between each ``first`` and ``second`` of the likeliest variants.
    genes
        The HLA genes in the genotypes' build, if that is known.
    hla_alleles, hla_omnibus, hla_stepwise, hla_haplotypes, hla_pairs
        The HLA analyses, or None where the data allow none.
    notes
        What a reader should know, in sentences that name no person.
    settings
        The question that was asked, if it is on record, without its tables of people.
    """

    table: pd.DataFrame
    sets: pd.DataFrame
    effects: pd.DataFrame
    signals: pd.DataFrame
    loci: pd.DataFrame
    linkage: pd.DataFrame
    genes: pd.DataFrame | None = None
    hla_alleles: pd.DataFrame | None = None
    hla_omnibus: pd.DataFrame | None = None
    hla_stepwise: pd.DataFrame | None = None
    hla_haplotypes: pd.DataFrame | None = None
    hla_pairs: pd.DataFrame | None = None
    notes: Sequence[str] = ()
    settings: AnalysisSettings | None = None

    @property
    def side_tables(self) -> dict[str, pd.DataFrame]:
        """The tables that a study keeps beside ``finemap.tsv``, by file name."""
        own = {f"finemap_{name}": getattr(self, name) for name in ("sets", "effects", "signals", "loci")}
        hla = {
            field.name: getattr(self, field.name) for field in fields(self) if field.name.startswith("hla_")
        }
        return {f"{name}.tsv": table for name, table in (own | hla).items() if table is not None}

    def summary(self) -> dict[str, str]:
        """The loci, and the lead, size and purity of the first sets."""
        loci = self.loci
        facts = {"region": loci["region"].iloc[0]} if len(loci) == 1 else {"loci": f"{len(loci):,}"}
        facts["variants"] = f"{len(self.table):,}"
        if len(loci) == 1:
            likeliest = self.signals.loc[self.signals["probability"].idxmax()]
            facts["signals"] = (
                f"most likely {likeliest['signals']:.0f} (probability {likeliest['probability']:.2f})"
            )
        facts["credible sets"] = f"{len(self.sets):,}" if len(self.sets) else "none"
        for row in self.sets.head(SETS_SUMMARISED).itertuples():
            facts[f"set {row.credible_set}"] = (
                f"{row.lead} (PIP {row.lead_pip:.2f}), {counted(row.size, 'variant')}, "
                f"purity {row.purity:.2f}"
            )
        if len(loci):
            failed = int((~loci["converged"]).sum())
            facts["searches"] = (
                f"did not converge in {counted(failed, 'locus', 'loci')}" if failed else "agree"
            )
        return facts

    def preview(self) -> pd.DataFrame:
        """The five likeliest variants."""
        return self.table.nlargest(5, "pip").iloc[:, :6]

    def save(self, path: PathLike) -> None:
        """Write `table` if `path` ends in ``.tsv``, and otherwise the whole result, for `load`."""
        if Path(path).suffix.lower() == ".tsv":
            super().save(path)
        else:
            write_fields({field.name: getattr(self, field.name) for field in fields(self)}, Path(path))

    @classmethod
    def load(cls, path: PathLike) -> "FineMap":
        """Restore a whole result."""
        try:
            return cls(**read_fields(Path(path), settings=AnalysisSettings.restore))
        except (OSError, BadZipFile, KeyError, TypeError):
            raise InputError(f"{path} is not a whole fine-mapping result. Save one as finemap.zip.") from None

    def plot(self, ax: "Axes | None" = None, *, locus: int = 1) -> "Axes":
        """Inclusion probabilities along a locus, with the credible sets and the HLA genes."""
        from bayesmclr.plots.finemap import inclusion

        return inclusion(self._rows(self.table, locus), self.genes, ax)

    def plot_region(self, ax: "Axes | None" = None, *, locus: int = 1) -> "Axes":
        """One-variant p-values along a locus, coloured by LD with the best."""
        from bayesmclr.plots.finemap import regional

        return regional(self._rows(self.table, locus), self.genes, ax)

    def plot_ld(self, ax: "Axes | None" = None, *, locus: int = 1) -> "Axes":
        """A heat map of LD between the likeliest variants."""
        from bayesmclr.plots.finemap import heat_map

        return heat_map(self._rows(self.linkage, locus), self._rows(self.table, locus), ax)

    def plot_alleles(self, ax: "Axes | None" = None, *, gene: str | None = None) -> "Axes":
        """A forest plot of a gene's alleles; by default the gene with the most evidence."""
        from bayesmclr.plots.finemap_hla import forest

        return forest(self._of_gene(self.hla_alleles, gene, "alleles"), ax)

    def plot_residues(self, ax: "Axes | None" = None, *, gene: str | None = None) -> "Axes":
        """The omnibus evidence at each amino-acid position of a gene; by default the best gene."""
        from bayesmclr.plots.finemap_hla import by_position

        tests = None if self.hla_omnibus is None else self.hla_omnibus.dropna(subset="position")
        return by_position(self._of_gene(tests, gene, "amino-acid residues"), ax)

    def _rows(self, table: pd.DataFrame, locus: int) -> pd.DataFrame:
        if not 1 <= locus <= max(len(self.loci), 1):
            raise InputError(f"locus must be from 1 to {len(self.loci):,}, not {locus}.")
        return table[table["locus"] == locus]

    @staticmethod
    def _of_gene(table: pd.DataFrame | None, gene: str | None, what: str) -> pd.DataFrame:
        if table is None or table.empty:
            raise InputError(f"This result has no HLA {what}. See the options hla and alignment.")
        gene = gene or table["gene"].iloc[table["neg_log_10_p_value"].fillna(0).argmax()]
        if (rows := table[table["gene"] == gene.upper().removeprefix("HLA-")]).empty:
            raise InputError(
                f"There are no {what} of {gene!r}. Choose from: {', '.join(table['gene'].unique())}."
            )
        return rows
