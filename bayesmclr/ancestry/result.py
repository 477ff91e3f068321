"""The eigenmap that users hold: coordinates, clusters, plots, saving and projection."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesmclr.ancestry.archive import read_map, write_map
from bayesmclr.ancestry.basis import Basis
from bayesmclr.ancestry.insets import NO_INSET, Inset
from bayesmclr.ancestry.outliers import NO_COORDINATES
from bayesmclr.ancestry.people import people_to_map, tabulate
from bayesmclr.arrays import Array, Floats
from bayesmclr.cohort import VARIANT_TYPES, Cohort
from bayesmclr.errors import InputError, require_choice
from bayesmclr.pedigree import person_index
from bayesmclr.results import Result, counted
from bayesmclr.runtime.files import PathLike

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Eigenmap(Result):
    """People's places on a map of ancestry. Make one with `bayesmclr.eigenmap`.

    Attributes
    ----------
    table
        ``FID``, ``IID``, ``cluster``, ``EV1``, ``EV2``, ... Euclidean distance in the EV columns is the
        matching distance. Without structure there are none. A map with `insets` has a column ``inset``.
    set_aside
        ``FID``, ``IID`` and ``reason`` of the people who are not in `table`: ``ancestry outlier``,
        ``too few calls to map`` or ``no coordinates given``.
    notes
        What was done, in sentences that name no person.
    mapped
        False if the variants could not show ancestry, as opposed to showing that there is no structure.
    tag_snps
        The variants that the map was built from.
    basis
        What projection needs, including the base sample's genotypes at the tag SNPs.
    insets
        Closer maps of broad ancestries. Their axes follow those of `basis`.
    """

    table: pd.DataFrame
    set_aside: pd.DataFrame
    notes: tuple[str, ...] = ()
    mapped: bool = True
    tag_snps: pd.DataFrame = field(
        default_factory=lambda: pd.DataFrame(columns=[*VARIANT_TYPES]).astype(VARIANT_TYPES)
    )
    basis: Basis | None = None
    insets: tuple[Inset, ...] = ()

    @property
    def coordinates(self) -> Floats:
        """The EV columns of `table`, shape (people, dims)."""
        return self.table.filter(regex=r"^EV\d+$").to_numpy(dtype=float)

    @property
    def dims(self) -> int:
        """The number of axes."""
        return self.coordinates.shape[1]

    @property
    def eigenvalues(self) -> Floats:
        """The embedding's leading eigenvalues, without the trivial one. Empty if no map was fitted."""
        return np.empty(0) if self.basis is None else self.basis.eigenvalues.astype(float)

    @classmethod
    def from_table(cls, source: PathLike | pd.DataFrame, cohort: Cohort) -> "Eigenmap":
        """Use coordinates as they are: an ``eigenmap.tsv``, a PLINK ``.eigenvec`` or a data frame."""
        from bayesmclr.io import read_coordinates
        from bayesmclr.io.tables.columns import read_label

        people, _ = people_to_map(cohort)
        given = read_coordinates(source, cohort.samples).reindex(cohort.samples.index).iloc[people]
        coordinates = given.filter(regex=r"^EV\d+$").to_numpy(dtype=float)
        known = given.notna().any(axis=1).to_numpy() & np.isfinite(coordinates).all(axis=1)
        labels = given["cluster"][known].fillna("0") if "cluster" in given else pd.Series(["1"] * known.sum())
        clusters = labels.astype("int64" if labels.str.fullmatch(r"\d{1,9}").all() else str).to_numpy()
        reasons = np.where(known, "", NO_COORDINATES)
        named = read_label(source, cohort.samples, "inset")
        insets = None if named is None else named.reindex(given.index[known]).fillna(NO_INSET).to_numpy()
        tables = tabulate(cohort, people, reasons, coordinates[known], clusters, insets)
        return cls(*tables, notes=("The coordinates were given, and are used as they are.",))

    @classmethod
    def load(cls, path: PathLike) -> "Eigenmap":
        """Restore a saved map from its ``.npz`` file, its study folder, or the ``.tsv`` beside it."""
        return cls(**read_map(path))

    def save(self, path: PathLike) -> None:
        """Write `table` to a ``.tsv`` path, and the whole map to any other.

        The whole map holds the base sample's genotypes at the tag SNPs: guard it like the genotype files.
        """
        if Path(path).suffix == ".tsv":
            super().save(path)
        else:
            write_map(vars(self), path)

    def project(
        self, cohort: Cohort, *, outlier_sd: float | None = 6.0, threads: int | None = None
    ) -> "Eigenmap":
        """Place another cohort on this map, with alleles aligned and shrinkage corrected.

        Examples
        --------
        >>> import bayesmclr as bm
        >>> cohort = bm.simulate(trios=0, cases=50, controls=150, variants=2000).cohort
        >>> is_case = cohort.samples["status"] == 1
        >>> reference = bm.eigenmap(cohort.exclude_samples(is_case, "projected later"))
        >>> reference.project(cohort.exclude_samples(~is_case, "in the base")).coordinates.shape
        (50, 2)
        """
        from bayesmclr.ancestry.mapping import eigenmap

        return eigenmap(cohort, onto=self, outlier_sd=outlier_sd, threads=threads)

    def summary(self) -> dict[str, str]:
        """How many people, axes, clusters and tag SNPs there are."""
        without = "none: no structure found" if self.mapped else "none: ancestry could not be mapped"
        facts = {"people": f"{len(self.table):,}", "dimensions": str(self.dims) if self.dims else without}
        if self.dims:
            facts["clusters"] = str(self.table["cluster"].nunique())
        if self.basis is not None:
            base = counted(len(self.basis.vectors), "person", "people")
            facts["fitted on"] = f"{base}, {counted(len(self.tag_snps), 'tag SNP')}"
        if len(self.set_aside):
            reasons = self.set_aside["reason"].value_counts().sort_index()
            facts["set aside"] = ", ".join(f"{count:,} ({reason})" for reason, count in reasons.items())
        return facts

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        colour_by: "str | Cohort | pd.DataFrame | Array | None" = "cluster",
        axes: tuple[int, int] = (1, 2),
        base: bool = False,
        column: str = "role",
    ) -> "Axes":
        """Draw the map.

        Parameters
        ----------
        colour_by
            A column of `table`; a cohort, for its `column`; a data frame of ``IID``, optionally ``FID``, and
            one column of labels; or a label for each row of `table`.
        axes
            Which two axes to draw.
        base
            Draw the base sample in grey behind, to see how projected people cover it. Not on insets.
        column
            What to show of a cohort: ``role``, ``source``, or another column of its table.
        """
        from bayesmclr.plots.eigenmap import plot_eigenmap

        if axes != (1, 2) and not all(1 <= axis <= self.dims for axis in axes):
            raise InputError(f"The map has {counted(self.dims, 'axis', 'axes')}, so {axes} cannot be drawn.")
        shown = [axis for axis in axes if axis <= self.dims]
        columns = [axis - 1 for axis in shown]
        behind = None
        if base and self.basis is not None and shown and max(shown) <= self.basis.dims:
            behind = self.basis.coordinates[:, columns]
        return plot_eigenmap(
            self.coordinates[:, columns],
            self._labels(colour_by, column),
            names=[f"EV{axis}" for axis in shown],
            behind=behind,
            if_empty="No structure found" if self.mapped else "Ancestry could not be mapped",
            ax=ax,
        )

    def plot_scree(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the leading eigenvalues, marking those that became axes."""
        from bayesmclr.plots.eigenmap import plot_scree

        return plot_scree(self.eigenvalues, 0 if self.basis is None else self.basis.dims, ax=ax)

    def _labels(
        self, colour_by: "str | Cohort | pd.DataFrame | Array | None", column: str
    ) -> pd.Series | None:
        if colour_by is None:
            return None
        if isinstance(colour_by, Cohort):
            people = colour_by.table
            require_choice("column", column, tuple(people.columns.drop(["FID", "IID"])))
            colour_by = people[["FID", "IID", column]]
        if isinstance(colour_by, str):
            if colour_by in self.table:
                return self.table[colour_by]
        elif isinstance(colour_by, pd.DataFrame):
            others = colour_by.columns.difference(["FID", "IID"])
            if len(others) == 1 and "IID" in colour_by:
                ours, theirs = (
                    person_index(people) if "FID" in colour_by else pd.Index(people["IID"].astype(str))
                    for people in (self.table, colour_by)
                )
                return colour_by[others[0]].set_axis(theirs)[~theirs.duplicated()].reindex(ours)
        elif np.shape(labels := np.asarray(colour_by)) == (len(self.table),):
            return pd.Series(labels)
        raise InputError(
            f"colour_by must be one of the columns {', '.join(self.table.columns)}; a cohort; a data frame "
            f"of IID and one column of labels; or {len(self.table):,} labels, one a person."
        )
