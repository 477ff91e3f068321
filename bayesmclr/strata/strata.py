"""Who is compared with whom."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesmclr.cohort import Cohort
from bayesmclr.errors import InputError
from bayesmclr.io import read_strata
from bayesmclr.io.tables.columns import read_label
from bayesmclr.pedigree import KIN_OF_THE_UNUSED
from bayesmclr.results import Result, counted
from bayesmclr.runtime.files import PathLike

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def nobody() -> pd.DataFrame:
    """An empty table of people set aside: ``FID``, ``IID``, ``reason``."""
    return pd.DataFrame({"FID": [], "IID": [], "reason": []}, dtype=str)


@dataclass(frozen=True, eq=False, repr=False)
class Strata(Result):
    """Sets of people whose genotypes are compared with each other.

    Attributes
    ----------
    table
        ``FID``, ``IID``, ``stratum`` and ``role`` (proband, case or control). Parents come from the
        pedigree. A proband alone in a stratum counts through its transmissions. An optional
        ``x_stratum`` replaces ``stratum`` on X and Y; it is missing for people who are not compared there.
    set_aside
        ``FID``, ``IID`` and ``reason`` of the cases and controls who are in no stratum.
    """

    table: pd.DataFrame
    set_aside: pd.DataFrame = field(default_factory=nobody)

    @staticmethod
    def from_trios(cohort: Cohort) -> "Strata":
        """Every proband alone: the strata of the transmission test."""
        return Strata._from_labels(cohort, pd.Series(dtype=str), "not in a trio")

    @staticmethod
    def from_table(source: PathLike | pd.DataFrame, cohort: Cohort) -> "Strata":
        """Take strata as they are, from a file or data frame of ``FID``, ``IID`` and ``stratum``.

        Relatives may share a stratum, as in a study of discordant siblings. A proband's parents and
        unaffected siblings are never controls, even if listed. A proband who is not listed stands alone.
        A column ``x_stratum`` gives the strata for X and Y.
        """
        labels, on_x = read_strata(source, cohort.samples), read_label(source, cohort.samples, "x_stratum")
        strata = Strata._from_labels(cohort, labels, "not in the given strata", on_x)
        if not strata.effective_sample_size:
            shapes = strata.shapes().sum()
            raise InputError(
                f"The given strata leave nobody to compare: they hold {counted(shapes['cases'], 'case')} and "
                f"{counted(shapes['controls'], 'control')}, and no stratum has both, or a proband. "
                "Check the strata and the affection status."
            )
        return strata

    @staticmethod
    def _from_labels(
        cohort: Cohort, labels: pd.Series, unlisted: str, on_x: pd.Series | None = None
    ) -> "Strata":
        samples, roles = cohort.samples, cohort.roles
        proband = roles["role"] == "proband"
        unrelated = samples["status"].notna() & ~roles["family"].isin(roles.loc[proband, "family"])
        unrelated &= ~roles["reason"].isin(KIN_OF_THE_UNUSED)
        stratum = _with_lone_probands(labels, proband)
        role = np.select([proband, samples["status"] == 1], ["proband", "case"], "control")
        included = proband | (unrelated & stratum.notna())
        left = ~included & roles["role"].isin(["case", "control"])
        table = samples[["FID", "IID"]].assign(stratum=stratum, role=role)[included]
        if on_x is not None:
            table["x_stratum"] = _with_lone_probands(on_x, proband & (samples["sex"] != 0))[included]
        set_aside = samples.loc[left, ["FID", "IID"]].assign(reason=unlisted)
        return Strata(table.reset_index(drop=True), set_aside.reset_index(drop=True))

    def fates(self, cohort: Cohort) -> pd.DataFrame:
        """`Cohort.table`, with the role that each person has in these strata and the reason for it."""
        everyone = cohort.table
        placed = cohort.samples.index[cohort.positions(self.table)]
        changed = everyone.loc[placed, "role"].to_numpy() != self.table["role"].to_numpy()
        everyone.loc[placed[changed], "reason"] = "a relative, kept by the given strata"
        everyone.loc[placed, "role"] = self.table["role"].to_numpy()
        aside = cohort.samples.index[cohort.positions(self.set_aside)]
        everyone.loc[aside, "role"] = "excluded"
        everyone.loc[aside, "reason"] = self.set_aside["reason"].to_numpy()
        return everyone

    def shapes(self) -> pd.DataFrame:
        """How many ``probands``, ``cases`` and ``controls`` each stratum holds."""
        roles = {f"{role}s": self.table["role"] == role for role in ("proband", "case", "control")}
        return pd.DataFrame(roles).groupby(self.table["stratum"]).sum()

    @property
    def shape_counts(self) -> pd.DataFrame:
        """How many ``strata`` have each number of ``probands``, ``cases`` and ``controls``."""
        return self.shapes().value_counts().sort_index().reset_index(name="strata")

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """How many strata have each ratio of affected people to controls."""
        from bayesmclr.plots.matching import plot_shapes

        return plot_shapes(self.shape_counts, ax)

    @property
    def effective_sample_size(self) -> float:
        """The people in a study of matched pairs that would carry the same information.

        A stratum of n affected and m unaffected counts 4nm / (n + m). A proband's untransmitted alleles
        count as one unaffected person.
        """
        shapes = self.shapes()
        affected, unaffected = shapes["probands"] + shapes["cases"], shapes["probands"] + shapes["controls"]
        return float((4 * affected * unaffected / (affected + unaffected)).sum())

    def summary(self) -> dict[str, str]:
        """Counts of strata and of the people in them."""
        shapes = self.shapes()
        people = [counted(total, role[:-1]) for role, total in shapes.sum().items() if total]
        return {
            "strata": f"{len(shapes):,}",
            "in strata": ", ".join(people),
            "set aside": f"{len(self.set_aside):,}",
            "effective sample size": f"{self.effective_sample_size:,.0f}",
        }


def _with_lone_probands(labels: pd.Series, proband: pd.Series) -> pd.Series:
    """A label, or none, for each person of `proband`'s index. An unlabelled proband gets a new one."""
    stratum = labels.reindex(proband.index).astype(str)
    alone = proband & stratum.isna()
    prefix = "trio"
    while stratum.str.startswith(prefix).any():
        prefix += "_"
    stratum[alone] = [f"{prefix}{number + 1}" for number in range(alone.sum())]
    return stratum
