"""The verb `compare`: several methods on one cohort, side by side."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesmclr.assoc.registry import METHODS
from bayesmclr.assoc.scan import FEWEST_FOR_LAMBDA, GENOME_WIDE, Scan, hit_threshold
from bayesmclr.assoc.screening import screen
from bayesmclr.cohort import VARIANT_TYPES, Cohort
from bayesmclr.errors import InputError, require_choice
from bayesmclr.results import Result, counted
from bayesmclr.runtime.files import PathLike
from bayesmclr.strata import Strata

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from bayesmclr.ancestry import Eigenmap
    from bayesmclr.kinship import Kinship


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Result):
    """Several screens of one cohort.

    Attributes
    ----------
    table
        A row for each ``method``: ``lambda`` (see `Scan.inflation`), ``variants_tested``, ``hits``, ``loci``,
        ``genome_wide`` (the loci at p < 5e-8), ``top_variant`` and ``top_neg_log_10_p_value``.
    variants
        A row for each variant: where it is, and -log10 p in a column named after each method.
    notes
        Each screen's notes, after its method's name.
    """

    table: pd.DataFrame
    variants: pd.DataFrame
    notes: Sequence[str] = ()

    @classmethod
    def of(cls, scans: Sequence[Scan]) -> "Comparison":
        """Set finished screens of the same variants side by side, each by a different method."""
        names, identities = [scan.method for scan in scans], [scan.table["variant_id"] for scan in scans]
        if not names or len(set(names)) < len(names) or not all(map(identities[0].equals, identities)):
            raise InputError(
                f"Give screens of the same variants, each by a different method; these are {names}."
            )
        log_p = {scan.method: scan.table["neg_log_10_p_value"] for scan in scans}
        notes = tuple(f"{scan.method}: {note}" for scan in scans for note in scan.notes)
        return cls(pd.DataFrame(map(_row, scans)), scans[0].table[[*VARIANT_TYPES]].assign(**log_p), notes)

    @property
    def methods(self) -> list[str]:
        """The methods, in order."""
        return self.table["method"].tolist()

    def top_hits(self, count: int = 5) -> pd.DataFrame:
        """The rows of `variants` that are among any method's best `count`, by falling median of -log10 p."""
        log_p = self.variants[self.methods]
        best = pd.concat([log_p[method].dropna().nlargest(count) for method in self.methods]).index.unique()
        return self.variants.loc[
            log_p.loc[best].median(axis=1).sort_values(ascending=False, kind="stable").index
        ]

    def summary(self) -> dict[str, str]:
        """Each method's lambda and hits."""
        return {
            row["method"]: (
                f"lambda {row['lambda']:.3f}; " if row["variants_tested"] >= FEWEST_FOR_LAMBDA else ""
            )
            + f"{counted(row['hits'], 'hit')} in {counted(row['loci'], 'locus', 'loci')}"
            for row in self.table.to_dict("records")
        }

    def preview(self) -> pd.DataFrame:
        """Each method's three best variants."""
        return self.top_hits(3)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """A Q-Q plot for each method, side by side within `ax`."""
        from bayesmclr.plots.comparison import quantile_panels

        lambdas = self.table["lambda"].where(self.table["variants_tested"] >= FEWEST_FOR_LAMBDA)
        return quantile_panels(self.variants[self.methods], lambdas.to_numpy(), ax)

    def plot_hits(self, ax: "Axes | None" = None, *, count: int = 5) -> "Axes":
        """A grid of every method's -log10 p at the `top_hits`."""
        from bayesmclr.plots.comparison import hit_grid

        best = self.top_hits(count).set_index("variant_id")[self.methods]
        return hit_grid(best, hit_threshold(len(self.variants)), ax)


def _row(scan: Scan) -> dict[str, Any]:
    best = scan.table.dropna(subset="neg_log_10_p_value").nlargest(1, "neg_log_10_p_value")
    return {
        "method": scan.method,
        "lambda": scan.inflation,
        "variants_tested": int(scan.table["z"].count()),
        "hits": int(scan.table["hit"].sum()),
        "loci": len(scan.loci),
        "genome_wide": int((scan.loci["neg_log_10_p_value"] > -np.log10(GENOME_WIDE)).sum()),
        "top_variant": "".join(best["variant_id"]),
        "top_neg_log_10_p_value": best["neg_log_10_p_value"].max(),
    }


def compare(
    cohort: Cohort,
    strata: Strata | None = None,
    *,
    methods: str | Sequence[str] | None = None,
    ancestry: "Eigenmap | None" = None,
    covar: PathLike | pd.DataFrame | None = None,
    covar_name: str | Sequence[str] = (),
    categorical: str | Sequence[str] = (),
    grm: "Kinship | PathLike | None" = None,
    seed: int = 0,
    threads: int | None = None,
) -> Comparison:
    """Screen one cohort by several methods, each with its default options.

    For other options, run `screen` and pass the results to `Comparison.of`.

    Parameters
    ----------
    strata
        From `match`, for ``mclr`` alone. Trios need none.
    methods
        Names from `registry.METHODS`. By default: ``armitage``, ``gc`` and ``pc`` if there are controls or a
        trait, ``mclr`` if it has the strata that it needs, ``tdt`` if there are trios, and ``lmm`` for a
        trait or a `grm`.
    ancestry
        Shared by the methods that need an eigenmap, and made once if not given.
    covar, covar_name, categorical
        Covariates as for `screen`, which every method must be able to take.
    grm
        For the methods that use kinship.

    Examples
    --------
    >>> import bayesmclr as bm
    >>> cohort = bm.simulate(trios=0, cases=300, controls=300, variants=2000).cohort
    >>> (compare(cohort, methods=["armitage", "pc"]).table["lambda"] > 1.5).tolist()
    [True, False]
    """
    from bayesmclr.assoc.population.unrelated import has_status, map_for

    binary, roles = has_status(cohort), set(cohort.roles["role"])
    matched = strata is not None or "control" not in roles
    if methods is None:
        unrelated = not binary or "control" in roles
        suitable = dict.fromkeys(["armitage", "gc", "pc"], unrelated)
        suitable |= {"mclr": binary and matched, "tdt": "proband" in roles}
        suitable["lmm"] = not binary or grm is not None
        methods = [name for name, suits in suitable.items() if suits]
    names = list(dict.fromkeys([methods] if isinstance(methods, str) else methods))
    _check(names, binary, covar is not None or len(covar_name) > 0, grm is not None)

    needs = {METHODS[name].needs for name in names}
    if "strata" in needs and not matched:
        raise InputError("Method 'mclr' needs strata for the controls: pass match(cohort, eigenmap(cohort)).")
    if "eigenmap" in needs:
        ancestry = map_for(cohort, ancestry, seed, threads)
    scans = [
        screen(
            cohort,
            strata if METHODS[name].needs == "strata" else None,
            method=name,
            ancestry=ancestry,
            covar=covar,
            covar_name=covar_name,
            categorical=categorical,
            grm=grm if "grm" in METHODS[name].options else None,
            seed=seed,
            threads=threads,
        )
        for name in names
    ]
    return Comparison.of(scans)


def _check(names: list[str], binary: bool, has_covariates: bool, has_grm: bool) -> None:
    """Refuse before any work what a method would refuse in its turn."""
    if not names:
        raise InputError(f"methods is empty. Choose from: {', '.join(METHODS)}.")
    for name in names:
        require_choice("method", name, METHODS)
        if has_covariates and "covar" not in METHODS[name].options:
            raise InputError(f"Method {name!r} takes no covariates. Leave out the method, or covar.")
        if not (binary or METHODS[name].quantitative):
            raise InputError(
                f"Method {name!r} needs affection status, and the phenotype is a trait. Leave it out."
            )
    if has_grm and not any("grm" in METHODS[name].options for name in names):
        raise InputError(f"None of the methods {', '.join(names)} uses grm. Leave it out, or add lmm.")
