"""A simulated cohort with its truth, and the files that hold both."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesmclr.arrays import Floats, Ints
from bayesmclr.cohort import Cohort
from bayesmclr.io import write_bed
from bayesmclr.results import Result, counted
from bayesmclr.runtime.files import PathLike, write_tsv

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SUFFIXES = ("bed", "bim", "fam", "truth.tsv", "people.tsv")


@dataclass(frozen=True, eq=False, repr=False)
class Simulation(Result):
    """A simulated cohort and its truth.

    Attributes
    ----------
    table
        Each variant's ``variant_id``, ``effect_allele``, ancestral ``frequency`` and true ``beta``.
    ancestry
        Shape (people, populations): each person's ancestry proportions.
    genetic_value
        After `with_phenotype`: each person's sum of ``beta`` times centred allele counts.
    polygenic_beta
        After `with_phenotype`: the part of each variant's ``beta`` that it has as a polygene.
    """

    cohort: Cohort
    table: pd.DataFrame
    ancestry: Floats
    genetic_value: Floats | None = None
    polygenic_beta: Floats | float = 0.0

    @classmethod
    def of(cls, source: "Simulation | Cohort") -> "Simulation":
        """`source` if it is a simulation; or else a cohort as one population, with no effects."""
        if isinstance(source, Simulation):
            return source
        return cls(source, truth_table(source, np.nan, 0.0), np.ones((len(source.samples), 1)))

    @property
    def population(self) -> Ints:
        """The column of `ancestry` that gives each person the most."""
        return self.ancestry.argmax(axis=1)

    @property
    def people(self) -> pd.DataFrame:
        """The truth about each person, followed by the ancestors who link them but are not genotyped."""
        columns = ["FID", "IID", "father", "mother", "sex", "status", "trait"]
        shares = {f"ancestry{number}": share for number, share in enumerate(self.ancestry.T, 1)}
        table = self.cohort.samples[columns].assign(genotyped=True, population=self.population + 1, **shares)
        if self.genetic_value is not None:
            table["genetic_value"] = self.genetic_value
        links = self.cohort.excluded_samples[columns].assign(genotyped=False)
        return pd.concat([table, links], ignore_index=True).astype({"population": "Int64"})

    def write(self, prefix: PathLike) -> None:
        """Write ``prefix.bed``, ``.bim`` and ``.fam``; `table` as ``.truth.tsv``; and ``.people.tsv``."""
        prefix = Path(prefix).expanduser()
        write_bed(self.cohort, prefix)
        write_tsv(self.table, f"{prefix}.truth.tsv")
        write_tsv(self.people, f"{prefix}.people.tsv")

    def summary(self) -> dict[str, str]:
        """Counts of people, populations, variants, effects and polygenes."""
        samples = self.cohort.samples
        groups = {"affected": samples["status"] == 1, "unaffected": samples["status"] == 0}
        groups |= {"with a trait": samples["trait"].notna(), "with a listed father": samples["father"] != ""}
        counts = [f"{members.sum():,} {label}" for label, members in groups.items() if members.any()]
        polygenes = int(np.count_nonzero(self.polygenic_beta))
        return {
            "people": f"{len(samples):,}" + (f" ({', '.join(counts)})" if counts else ""),
            "populations": str(self.ancestry.shape[1]),
            "variants": f"{len(self.table):,}",
            "effects": counted(int((self.table["beta"] != self.polygenic_beta).sum()), "variant"),
        } | ({"polygenes": counted(polygenes, "variant")} if polygenes else {})

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Bars of each population's share in the ancestry of each status: what confounds the study."""
        from bayesmclr.plots.style import BLUE, GREY, VERMILION, prepared

        colours = {"affected": VERMILION, "unaffected": BLUE, "no status": GREY}
        status = self.cohort.samples["status"].map({1: "affected", 0: "unaffected"}).fillna("no status")
        shares = pd.DataFrame(self.ancestry).groupby(status.to_numpy()).mean().T.rename(lambda k: k + 1)
        ax = shares.plot.bar(ax=prepared(ax), color=colours, rot=0)
        ax.set(xlabel="Population", ylabel="Share of ancestry")
        return ax


def truth_table(cohort: Cohort, frequency: Floats | float, beta: Floats | float) -> pd.DataFrame:
    """The `Simulation.table` of a cohort's variants."""
    return cohort.variants[["variant_id", "effect_allele"]].assign(frequency=frequency, beta=beta)
