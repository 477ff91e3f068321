"""The posterior that users hold: its table, draws, plots and file."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesmclr.arrays import Array, Floats
from bayesmclr.errors import InputError
from bayesmclr.likelihood.settings import AnalysisSettings
from bayesmclr.results import Result, counted
from bayesmclr.runtime.files import PathLike, atomic

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from xarray import DataTree

GROUPINGS = ("design", "source", "cluster")
"""The values of ``heterogeneity_by`` that are no table."""
TEXT_COLUMNS = ("variant_id", "effect_allele", "flag")
CONTRACT = (
    "variant_id",
    "effect_allele",
    "beta_mean",
    "beta_sd",
    "beta_lower",
    "beta_upper",
    "r_hat",
    "ess_bulk",
)


def summarise(name: str, draws: Floats) -> dict[str, Array]:
    """The mean, standard deviation and equal-tailed 95% interval of (chains, draws, variants)."""
    lower, upper = np.quantile(draws, [0.025, 0.975], axis=(0, 1))
    parts = {
        "mean": draws.mean(axis=(0, 1)),
        "sd": draws.std(axis=(0, 1), ddof=1),
        "lower": lower,
        "upper": upper,
    }
    return {f"{name}_{part}": values for part, values in parts.items()}


@dataclass(frozen=True, eq=False, repr=False)
class Posterior(Result):
    """Posteriors of some variants' effects.

    Attributes
    ----------
    table
        A row for each variant. ``beta`` is the log relative risk per copy of ``effect_allele``, and intervals
        are equal-tailed 95%. Where ``sound`` is false the sampler failed its checks, and intervals are
        missing.
    idata
        A plain ArviZ tree. Its ``posterior`` and ``prior`` groups hold ``beta`` over ``variant``.
    notes
        What a reader should know about this fit, in sentences that name no person.
    settings
        The question that was asked, if it is on record. The checks of a fit inherit it.
    options
        The arguments of `posterior` that put people in groups, which the checks inherit too.
    """

    table: pd.DataFrame
    idata: "DataTree"
    model: str = "hierarchical"
    notes: Sequence[str] = ()
    settings: AnalysisSettings | None = None
    options: dict[str, Any] = field(default_factory=dict)

    def summary(self) -> dict[str, str]:
        """The model, and counts of variants and of the sampler's failures."""
        table = self.table
        facts = {"model": self.model, "variants": f"{len(table):,}"}
        if table.empty:
            return facts
        clear = int(((table["beta_lower"] > 0) | (table["beta_upper"] < 0)).sum())
        facts["95% interval excludes no effect"] = f"{clear:,}"
        if "artefact_probability" in table and table["artefact_probability"].count():
            facts["probable artefacts"] = f"{(table['artefact_probability'] > 0.5).sum():,}"
        failed = int((~table["sound"]).sum())
        facts["sampling"] = (
            f"{'FAILED for ' + counted(failed, 'variant') if failed else 'sound'}: R-hat at most "
            f"{table['r_hat'].max():.3f}, at least {table['ess_bulk'].min():,.0f} effective draws"
        )
        return facts

    def preview(self) -> pd.DataFrame:
        """The first ten variants."""
        return self.table.head(10)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """A forest plot of the first 40 variants' effects."""
        from bayesmclr.plots.posterior import forest

        return forest(self.table.head(40), ax)

    def plot_variant(self, variant_id: str, ax: "Axes | None" = None) -> "Axes":
        """One variant's posterior beside its prior."""
        from bayesmclr.plots.posterior import against_prior

        row = self.row(variant_id)
        after, before = (
            self.idata[group].to_dataset().sel(variant=variant_id) for group in ("posterior", "prior")
        )
        draws = (after["beta"], before["beta"], before.get("beta_if_not_zero", before["beta"]))
        return against_prior(row, *(values.to_numpy().ravel() for values in draws), ax=ax)

    def plot_groups(self, variant_id: str, ax: "Axes | None" = None) -> "Axes":
        """A forest plot of one variant's effect in each group of the ``heterogeneity`` model."""
        from bayesmclr.plots.posterior import forest

        row = self.row(variant_id)
        if "group_beta" not in self.idata["posterior"]:
            raise InputError(f"The {self.model} model has no groups. Fit model='heterogeneity'.")
        groups = self.idata["posterior"]["group"].to_numpy()
        parts = {
            f"beta_{part}": [row[f"beta_in_{group}_{part}"] for group in groups]
            for part in ("mean", "lower", "upper")
        }
        return forest(
            pd.DataFrame({"variant_id": groups, **row[["effect_allele", "sound", "relative_risk"]], **parts}),
            ax,
        )

    def row(self, variant_id: str) -> pd.Series:
        """One variant's row of `table`."""
        rows = self.table[self.table["variant_id"] == variant_id]
        if rows.empty:
            raise InputError(f"Variant {variant_id!r} is not among the {len(self.table):,} that were fitted.")
        return rows.iloc[0]

    def save(self, path: PathLike) -> None:
        """Write the table; or, if `path` ends in ``.nc``, everything, as netCDF that ArviZ can open."""
        if Path(path).suffix != ".nc":
            return super().save(path)
        tree = self.idata.copy()
        record: dict[str, Any] = {
            "model": self.model,
            "notes": list(self.notes),
            "table": self.table.to_dict("list"),
        }
        record["options"] = {k: v for k, v in self.options.items() if isinstance(v, str) and v in GROUPINGS}
        if self.settings:
            record["settings"] = vars(self.settings.without_people())
        tree.attrs = tree.attrs | {"bayesmclr": json.dumps(record, default=np.generic.item)}
        # HDF5 crashes the process when a write of its own finds the disk full.
        tree.to_netcdf(content := BytesIO(), engine="h5netcdf")
        with atomic(path) as scratch:
            scratch.write_bytes(content.getbuffer())
        return None

    @classmethod
    def load(cls, path: PathLike) -> "Posterior":
        """Read back a ``.nc`` file that `save` wrote."""
        import xarray

        try:
            tree = xarray.load_datatree(path, engine="h5netcdf")
            record = json.loads(tree.attrs.pop("bayesmclr"))
        except (OSError, KeyError, ValueError):
            raise InputError(
                f"{path} is missing, or is not a posterior that bayesmclr saved as .nc."
            ) from None
        settings = AnalysisSettings.restore(record["settings"]) if "settings" in record else None
        return cls(
            typed(pd.DataFrame(record["table"])),
            tree,
            record["model"],
            tuple(record["notes"]),
            settings,
            record.get("options", {}),
        )


def typed(table: pd.DataFrame) -> pd.DataFrame:
    """`table` with the contract's columns first, and with types that do not depend on its rows."""
    table = table.reindex(columns=[*CONTRACT, *(name for name in table if name not in CONTRACT)])
    return table.astype(
        {name: str if name in TEXT_COLUMNS else bool if name == "sound" else float for name in table}
    )
