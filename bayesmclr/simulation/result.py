"""A simulated cohort with its truth, and the files that hold both."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesmclr.arrays import Bools, Floats, Ints
from bayesmclr.cohort import Cohort
from bayesmclr.io import write_bed
from bayesmclr.results import Result, counted
from bayesmclr.runtime.files import PathLike, write_tsv
from bayesmclr.simulation.dosage_files import write_vcf
from bayesmclr.simulation.genome import Genome
from bayesmclr.simulation.source_options import Source

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Simulation(Result):
    """A simulated cohort and its truth.

    Attributes
    ----------
    table
        Each variant's ``variant_id``, ``effect_allele``, ancestral ``frequency`` and true ``beta``. With LD,
        its ``marginal_beta`` and ``region``. For each source, ``NAME_fault`` and ``NAME_shift``; and for an
        imputed one, ``NAME_r2`` and ``NAME_estimated_r2``.
    ancestry
        Shape (people, populations): each person's ancestry proportions.
    genetic_value
        After `with_phenotype`: each person's sum of ``beta`` times centred allele counts.
    polygenic_beta
        After `with_phenotype`: the part of each variant's ``beta`` that it has as a polygene.
    untyped
        The truth and place of the causal variants that are not in `cohort` or `table`.
    sources
        After `with_sources`: the options of each.
    genome
        With simulated LD: the true haplotypes, which imputation starts from.
    """

    cohort: Cohort
    table: pd.DataFrame
    ancestry: Floats
    genetic_value: Floats | None = None
    polygenic_beta: Floats | float = 0.0
    untyped: pd.DataFrame = field(default_factory=pd.DataFrame)
    sources: Mapping[str, Source] = field(default_factory=dict)
    genome: Genome | None = None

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
        if self.sources:
            table["source"] = self.cohort.samples["source"]
        if self.genetic_value is not None:
            table["genetic_value"] = self.genetic_value
        links = self.cohort.excluded_samples[columns].assign(genotyped=False)
        return pd.concat([table, links], ignore_index=True).astype({"population": "Int64"})

    def cohorts(self) -> dict[str, Cohort]:
        """A cohort for each source, with only the variants that it has. People in no source come first."""
        source = self.cohort.samples["source"]
        rest = source[~source.isin([*self.sources])].unique()
        return {
            name: self._part((source == name).to_numpy(), self._held(name)) for name in [*rest, *self.sources]
        }

    def _held(self, name: str) -> Bools:
        if name not in self.sources:
            return np.ones(len(self.table), bool)
        return (self.table[f"{name}_fault"] != "absent").to_numpy()

    def _part(self, people: Bools, variants: Bools) -> Cohort:
        whole = self.cohort
        return replace(
            whole,
            samples=whole.samples[people].reset_index(drop=True),
            variants=whole.variants[variants].reset_index(drop=True),
            genotypes=whole.genotypes.take_people(people).take_variants(variants),
        )

    def writers(self, stem: str) -> dict[str, Callable[[Path], object]]:
        """The files of `write`, each with the function that writes it to a path."""
        writers: dict[str, Callable[[Path], object]] = {}

        def add_bed(name: str, cohort: Cohort) -> None:
            writers[f"{name}.bed"] = lambda path: write_bed(cohort, path.with_suffix(""))
            writers[f"{name}.bim"] = writers[f"{name}.fam"] = lambda path: None  # Written with the .bed.

        rest = ~self.cohort.samples["source"].isin([*self.sources]).to_numpy()
        if rest.any():
            add_bed(stem, self._part(rest, np.ones(len(self.table), bool)))
        cohorts = self.cohorts()
        for name, source in self.sources.items():
            if source.imputed and not source.hard_calls:
                truth = self.table[self._held(name)]
                r2, imputed = truth[f"{name}_estimated_r2"], truth[f"{name}_fault"] == "imputed"
                writers[f"{stem}_{name}.vcf.gz"] = partial(
                    write_vcf, cohorts[name], r2.to_numpy(), imputed.to_numpy()
                )
                # A VCF has no place for status, sex or parents.
                writers[f"{stem}.pheno.tsv"] = partial(write_tsv, self._phenotypes())
            else:
                add_bed(f"{stem}_{name}", cohorts[name])
        writers[f"{stem}.truth.tsv"] = partial(write_tsv, self.table)
        writers[f"{stem}.people.tsv"] = partial(write_tsv, self.people)
        if len(self.untyped):
            writers[f"{stem}.untyped.tsv"] = partial(write_tsv, self.untyped)
        return writers

    def _phenotypes(self) -> pd.DataFrame:
        samples = self.cohort.samples
        table = samples[["FID", "IID", "father", "mother", "sex"]].replace("", "0")
        return table.assign(status=samples["status"].map({1: "case", 0: "control"}))

    def write(self, prefix: PathLike) -> None:
        """Write ``prefix.bed``, ``.bim`` and ``.fam``; `table` as ``.truth.tsv``; and ``.people.tsv``.

        Each of `sources` goes to ``prefix_NAME.bed`` instead. One with dosages goes to
        ``prefix_NAME.vcf.gz``, and everyone's status and parents then to ``prefix.pheno.tsv``.
        """
        prefix = Path(prefix).expanduser()
        for name, write in self.writers(prefix.name).items():
            write(prefix.with_name(name))

    def summary(self) -> dict[str, str]:
        """Counts of people, populations, variants, effects and polygenes."""
        samples = self.cohort.samples
        groups = {"affected": samples["status"] == 1, "unaffected": samples["status"] == 0}
        groups |= {"with a trait": samples["trait"].notna(), "with a listed father": samples["father"] != ""}
        counts = [f"{members.sum():,} {label}" for label, members in groups.items() if members.any()]
        polygenes = int(np.count_nonzero(self.polygenic_beta))
        lines = {
            "people": f"{len(samples):,}" + (f" ({', '.join(counts)})" if counts else ""),
            "populations": str(self.ancestry.shape[1]),
            "variants": f"{len(self.table):,}",
            "effects": counted(int((self.table["beta"] != self.polygenic_beta).sum()), "variant"),
        }
        if len(self.untyped):
            lines["untyped effects"] = counted(len(self.untyped), "variant")
        if polygenes:
            lines["polygenes"] = counted(polygenes, "variant")
        if self.sources:
            sizes = samples["source"].value_counts(sort=False)
            lines["sources"] = ", ".join(f"{name} ({size:,})" for name, size in sizes.items())
        return lines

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
