"""The result of a genome-wide screen, whatever the method."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import ndtri_exp

from bayesmclr.arrays import Array
from bayesmclr.assoc.loci import clump
from bayesmclr.assoc.registry import METHODS
from bayesmclr.cohort import VARIANT_TYPES, Cohort
from bayesmclr.errors import InputError
from bayesmclr.likelihood.settings import AnalysisSettings
from bayesmclr.results import Result, counted
from bayesmclr.runtime.files import PathLike, write_tsv

if TYPE_CHECKING:
    from matplotlib.axes import Axes

GENOME_WIDE = 5e-8
CHI_SQUARE_MEDIAN = 0.454936423119572
STATISTICS = ("effect_allele_frequency", "beta", "standard_error", "z", "neg_log_10_p_value", "hit")
FEWEST_FOR_LAMBDA = 1000


def hit_threshold(variants: int) -> float:
    """The p-value below which a variant is a hit: 1e-5, or Bonferroni's 0.05 if that is larger."""
    return max(1e-5, 0.05 / max(variants, 1))


def _in_words(fact: float | str) -> str:
    if isinstance(fact, str):
        return fact
    return f"{fact:,}" if isinstance(fact, int) else f"{fact:.4g}"


@dataclass(frozen=True, eq=False, repr=False)
class Scan(Result):
    """One test at every variant.

    Attributes
    ----------
    table
        A row for each variant of the cohort, in order: the columns of ``screen.tsv``.
    notes
        What a reader should know about this screen, in sentences that name no person.
    facts
        What the method estimated on the way, by label, such as heritability. `summary` shows them.
    people
        ``FID``, ``IID`` and what the method estimated for each person, if anything.
    incomplete
        ``FID`` and ``IID`` of those who lack a covariate, if anyone does.
    settings
        The question that was asked. Any verb that is given this screen asks the same.
    """

    table: pd.DataFrame
    method: str = "mclr"
    notes: Sequence[str] = ()
    facts: Mapping[str, float | str] = field(default_factory=dict)
    people: pd.DataFrame | None = None
    incomplete: pd.DataFrame | None = None
    settings: AnalysisSettings = field(default_factory=AnalysisSettings)

    @property
    def genotype_model(self) -> str:
        """How genotypes were coded."""
        return self.settings.genotype_model

    @property
    def is_conditional(self) -> bool:
        """Whether it is a test on the conditional likelihood, so that beta is a log relative risk."""
        return self.method in METHODS and METHODS[self.method].is_conditional

    @staticmethod
    def tabulate(cohort: Cohort, columns: Mapping[str, Array | pd.Series]) -> pd.DataFrame:
        """A screen's table from `STATISTICS` (``hit`` is derived) and any further columns."""
        table = cohort.variants[[*VARIANT_TYPES]].reset_index(drop=True).assign(**columns)
        table["hit"] = table["neg_log_10_p_value"] > -np.log10(hit_threshold(len(table)))
        table["locus"] = clump(cohort, table)
        first = [*VARIANT_TYPES, *STATISTICS, *(name for name in ("family_z", "batch_z") if name in table)]
        return table[first + [name for name in table if name not in first]]

    def require_cohort(self, cohort: Cohort) -> None:
        """Refuse a cohort that has other variants than were screened."""
        if not cohort.variants["variant_id"].array.equals(self.table["variant_id"].array):
            raise InputError(
                f"The screen's {len(self.table):,} variants are not the cohort's {len(cohort.variants):,}. "
                "Pass the cohort that was screened."
            )

    def hits(self) -> pd.DataFrame:
        """The rows of the hits, best first."""
        return self.table[self.table["hit"]].sort_values(
            ["neg_log_10_p_value", "variant_id"], ascending=[False, True]
        )

    @cached_property
    def loci(self) -> pd.DataFrame:
        """The lead variant of each locus, best first, with its ``hits``, ``start`` and ``end``."""
        hits = self.hits()
        extent = hits.groupby("locus")["base_pair_location"].agg(hits="size", start="min", end="max")
        return hits.drop_duplicates("locus").join(extent, on="locus")

    @cached_property
    def inflation(self) -> float:
        """The genomic-control lambda: the median of z squared over its null value. See `_chi_square`."""
        return float(self._chi_square.median() / CHI_SQUARE_MEDIAN)

    @property
    def _chi_square(self) -> pd.Series:
        """z squared. Under the general model, that of the z with the same tail as its two tests together."""
        squared = self.table["z"] ** 2
        if "dominance_z" not in self.table:
            return squared
        log_p = -(squared + self.table["dominance_z"] ** 2) / 2
        return (ndtri_exp(log_p - np.log(2)) ** 2).fillna(squared)

    @cached_property
    def family_inflation(self) -> float:
        """Lambda of the transmissions alone, which no control can sway. NaN without trios."""
        return float((self.table.get("family_z", pd.Series(np.nan)) ** 2).median() / CHI_SQUARE_MEDIAN)

    def inflation_by_frequency(self) -> pd.DataFrame:
        """Lambda by the median and by the mean, in bins of minor allele frequency.

        Few carriers make z discrete, so for rare variants the mean is the better guide.
        """
        frequency = self.table["effect_allele_frequency"]
        labels = ["under 1%", "1-5%", "5-20%", "20-50%"]
        bins = pd.cut(
            np.minimum(frequency, 1 - frequency), [-1, 0.01, 0.05, 0.2, 1], right=False, labels=labels
        )
        return self._inflation_by(bins.rename("minor_allele_frequency"))

    def inflation_by_quality(self) -> pd.DataFrame:
        """The same in bins of ``info``, the least imputation quality of any source. Hard calls have 1."""
        quality = self.table.get("info", pd.Series(1.0, self.table.index))
        labels = ["under 0.6", "0.6-0.8", "0.8-0.9", "0.9-0.97", "0.97-1"]
        bins = pd.cut(quality, [-1, 0.6, 0.8, 0.9, 0.97, 2], right=False, labels=labels)
        return self._inflation_by(bins.rename("imputation_quality"))

    def _inflation_by(self, bins: pd.Series) -> pd.DataFrame:
        squares = self._chi_square.groupby(bins)
        table = squares.agg(variants="count", lambda_median="median", lambda_mean="mean")
        table["lambda_median"] /= CHI_SQUARE_MEDIAN
        return table[table["variants"] > 0].reset_index()

    def summary(self) -> dict[str, str]:
        """The method, lambda, the counts of variants, hits and loci, and `facts`."""
        tested = int(self.table["z"].count())
        significant = int((self.loci["neg_log_10_p_value"] > -np.log10(GENOME_WIDE)).sum())
        model = "" if self.genotype_model == "multiplicative" else f", {self.genotype_model} model"
        return (
            {
                "method": self.method + model,
                "variants tested": f"{tested:,} of {len(self.table):,}",
                "lambda": f"{self.inflation:.3f}"
                if tested >= FEWEST_FOR_LAMBDA
                else "too few variants to judge",
                "hits": f"{self.table['hit'].sum():,} at p < {hit_threshold(len(self.table)):.2g}, in "
                f"{counted(len(self.loci), 'locus', 'loci')} ({significant:,} genome-wide significant)",
            }
            | self._support()
            | {label: _in_words(fact) for label, fact in self.facts.items()}
        )

    def _support(self) -> dict[str, str]:
        facts = {}
        if "support" in self.table and len(self.loci):
            counts = self.loci["support"].value_counts().sort_index()
            facts["loci's support"] = ", ".join(f"{count:,} {name}" for name, count in counts.items())
        borrows = "batch_z" in self.table and self.table["batch_z"].count()
        if borrows and self.table["family_z"].count() >= FEWEST_FOR_LAMBDA:
            facts["lambda, trios alone"] = f"{self.family_inflation:.3f}"
        return facts

    def save(self, path: PathLike) -> None:
        """Write `table` as a tab-separated file, to the seven digits that its statistics have."""
        write_tsv(self.table.astype(dict.fromkeys(self.table.select_dtypes("float"), "float32")), path)

    def preview(self) -> pd.DataFrame:
        """The five best variants."""
        return self.table.nlargest(5, "neg_log_10_p_value")[[*VARIANT_TYPES, *STATISTICS]]

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The Manhattan plot, with the best loci named."""
        from bayesmclr.plots.screen import manhattan

        return manhattan(self.table, hit_threshold(len(self.table)), GENOME_WIDE, self.loci.index[:8], ax)

    def plot_qq(self, ax: "Axes | None" = None) -> "Axes":
        """The Q-Q plot of p-values, with a pointwise 95% band."""
        from bayesmclr.plots.screen import quantile_quantile

        judged = self.table["z"].count() >= FEWEST_FOR_LAMBDA
        label = (
            f"{self.method}, \N{GREEK SMALL LETTER LAMDA} = {self.inflation:.3f}" if judged else self.method
        )
        return quantile_quantile({label: self.table["neg_log_10_p_value"].to_numpy()}, ax)
