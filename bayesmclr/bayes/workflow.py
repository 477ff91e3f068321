"""Criticising a fit: predictive checks, leave-one-out by stratum, and sensitivity to the prior."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesmclr.arrays import Floats, Ints
from bayesmclr.assoc.scan import Scan
from bayesmclr.bayes.inference import fit as fit_problem
from bayesmclr.bayes.inference import pose
from bayesmclr.bayes.models.people_groups import group_of_entries, grouped
from bayesmclr.bayes.registry import MODELS
from bayesmclr.bayes.result import Posterior
from bayesmclr.cohort import Cohort
from bayesmclr.errors import InputError, require_choice
from bayesmclr.genotypes.rows import as_floats
from bayesmclr.likelihood.curves import EXACT_UP_TO, Lines
from bayesmclr.likelihood.kernel import Evaluation, as_weights, evaluate
from bayesmclr.likelihood.terms import Terms
from bayesmclr.results import Result, counted
from bayesmclr.strata import Strata

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from xarray import DataTree

DRAWS = 1000
MATCHED_MODELS = [name for name, model in MODELS.items() if not model.polygenic]


@dataclass(frozen=True, eq=False)
class _Predictor:
    """A fit's linear predictor at one variant: ``columns @ draws + offsets``, with a lane for each draw."""

    terms: Terms
    person: Ints
    copies: Floats
    columns: Floats
    draws: Floats
    offsets: Floats

    @classmethod
    def of(
        cls,
        fit: Posterior,
        cohort: Cohort,
        strata: Strata | None,
        variant_id: str,
        group: str,
        **options: Any,
    ) -> "_Predictor":
        require_choice("The fit's model", fit.model, MATCHED_MODELS)
        if not fit.row(variant_id)["sound"]:
            raise InputError(
                f"Sampling failed for {variant_id}, so its draws cannot be used. Raise draws and tune."
            )
        names = fit.table["variant_id"].tolist() if MODELS[fit.model].together else [variant_id]
        options = fit.options | options
        problem = pose(cohort, strata, inherited=fit.settings, variants=names, model=fit.model, **options)
        sampled = fit.idata[group].to_dataset().sel(variant=names).stack(sample=("chain", "draw"))
        sampled = sampled.isel(sample=slice(None, None, max(1, sampled.sizes["sample"] // DRAWS)))
        if "group_beta" in sampled:
            problem, people, groups = grouped(problem)
            if groups != sampled["group"].to_numpy().tolist():
                raise InputError(
                    "These are not the groups that were fitted. Give the fit's heterogeneity_by."
                )
        test, variants, trust = problem.likelihoods()[0]
        test = replace(test, coding="multiplicative") if problem.model.own_coding else test
        design, lines = test.design, Lines.of(test, variants)
        values = design.tile(variants).values
        columns, draws = lines.values * trust.enrichment, sampled["beta"].to_numpy()
        if "dominance" in sampled:
            columns = np.hstack([columns, as_floats(design.coded(values, "heterozygous"))])
            draws = np.vstack([draws, sampled["dominance"].to_numpy()])
        if "group_beta" in sampled:
            draws = sampled["group_beta"].to_numpy()[0]
            member = np.zeros((len(columns), len(draws)))
            member[test.terms.rows, group_of_entries(test, people)] = 1
            columns = columns * member
        terms = test.terms.among(~np.isnan(columns[test.terms.rows]).any(axis=1))
        return cls(
            terms,
            design.person,
            np.rint(as_floats(values)[:, names.index(variant_id)]),
            columns,
            draws,
            lines.offsets,
        )

    def evaluate(self, first: int, last: int, values: Floats) -> Evaluation:
        """The sets from `first` up to `last` at every draw, along `values`, which has one entry a row."""
        starts = self.terms.starts[first : last + 1]
        rows, sets = self.terms.rows[starts[0] : starts[-1]], slice(first, last)
        independent = np.zeros(last - first, np.int64)
        part = Terms(
            np.arange(len(rows)),
            starts - starts[0],
            self.terms.chosen[sets],
            self.terms.sign[sets],
            independent,
        )
        weights = as_weights(self.columns[rows] @ self.draws + self.offsets[rows])
        return evaluate(
            part, np.broadcast_to(values[rows, None], weights.shape), weights, exact_up_to=EXACT_UP_TO
        )


@dataclass(frozen=True, eq=False, repr=False)
class PredictiveCheck(Result):
    """How many affected people have each genotype, against how many the model predicts.

    Attributes
    ----------
    table
        ``copies``, ``observed``, the prediction's ``mean``, ``lower`` and ``upper`` (95%), and the two-sided
        ``tail_probability`` of the observation.
    """

    table: pd.DataFrame
    variant_id: str
    group: str

    def summary(self) -> dict[str, str]:
        """The variant and the smallest tail probability."""
        smallest = self.table["tail_probability"].min()
        return {"check": f"{self.group} predictive, {self.variant_id}", "smallest tail": f"{smallest:.2g}"}

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Observed counts on their predictive intervals."""
        from bayesmclr.plots.posterior import predictive

        return predictive(self.table, self.summary()["check"], ax)


def predictive_check(
    fit: Posterior,
    cohort: Cohort,
    strata: Strata | None,
    variant_id: str,
    *,
    group: str = "posterior",
    **options: Any,
) -> PredictiveCheck:
    """Compare the affected people's genotype counts with those that the ``posterior`` or ``prior`` predicts.

    A replicate chooses the affected anew within each set. Given a draw, the count's mean and variance are
    exact and its shape is taken as normal. A misfit in the heterozygotes points to dominance, or to bad
    calls. The analysis is the fit's own. `options` are needed only for what a saved fit leaves out: its
    tables of people, such as ``covar``.
    """
    from scipy.special import ndtr

    require_choice("group", group, ("posterior", "prior"))
    model = _Predictor.of(fit, cohort, strata, variant_id, group, **options)
    terms, rows = model.terms, []
    deviates = np.random.default_rng(options.get("seed", 0)).standard_normal((20, model.draws.shape[1]))
    for copies in range(3):
        has = (model.copies == copies).astype(float)
        parts = [model.evaluate(at, min(at + 200, len(terms)), has) for at in range(0, len(terms), 200)]
        excess = np.sum([part.score for part in parts], axis=0)
        spread = np.sqrt(np.maximum(np.sum([part.information for part in parts], axis=0), 1e-12))
        observed = has[terms.rows[terms.is_case]].sum()
        lower, upper = np.quantile(np.maximum(observed - excess + spread * deviates, 0), [0.025, 0.975])
        tail = 2 * min(ndtr((0.5 + side * excess) / spread).mean() for side in (1, -1))
        rows.append((copies, int(observed), observed - excess.mean(), lower, upper, min(tail, 1)))
    names = ["copies", "observed", "mean", "lower", "upper", "tail_probability"]
    return PredictiveCheck(pd.DataFrame(rows, columns=names), variant_id, group)


def log_likelihood(
    fit: Posterior, cohort: Cohort, strata: Strata | None, variant_id: str, **options: Any
) -> "DataTree":
    """A tree for ``arviz.loo``: each stratum's log-likelihood at one variant, at about 1,000 draws.

    Strata that hold relatives are one unit. Those whose members all have one genotype say nothing, and are
    left out. The ``constant_data`` group has each unit's log-likelihood with no effect.
    """
    import arviz as az

    model = _Predictor.of(fit, cohort, strata, variant_id, "posterior", **options)
    terms = model.terms
    entries = model.columns[terms.rows]
    varies = np.bincount(terms.member_of, (entries != entries[terms.starts[terms.member_of]]).any(axis=1)) > 0
    if not varies.any():
        raise InputError(f"No stratum holds two genotypes of {variant_id}, so there is nothing to leave out.")
    # A unit is named by the position of its first affected person, so that units line up between fits.
    first = pd.Series(model.person[terms.rows[terms.is_case]]).groupby(terms.member_of[terms.is_case]).min()
    label = first.where(terms.cluster == 0, first.groupby(terms.cluster).transform("min")).to_numpy()
    units, unit = np.unique(label[varies], return_inverse=True)
    model = replace(model, draws=np.pad(model.draws, [(0, 0), (1, 0)]))
    logs = np.zeros((len(units), model.draws.shape[1]))
    for term, number in zip(np.flatnonzero(varies).tolist(), unit, strict=True):
        logs[number] += model.evaluate(term, term + 1, model.copies).log_likelihood
    groups = {
        "posterior": {"coefficients": model.draws.T[None, 1:]},
        "log_likelihood": {"affected": logs.T[None, 1:]},
        "constant_data": {"no_effect": logs[:, 0]},
    }
    return az.from_dict(
        groups, coords={"stratum": units}, dims={"affected": ["stratum"], "no_effect": ["stratum"]}
    )


@dataclass(frozen=True, eq=False, repr=False)
class Ranking(Result):
    """Fits ranked by how well they predict a stratum that they have not seen.

    Attributes
    ----------
    table
        Best first: ``fit``; ``gain``, the expected log predictive density over that with no effect, and
        ``gain_se``; ``behind`` the best, and ``behind_se``; ``parameters``, the effective number; and
        ``unreliable``, the strata whose Pareto k is above 0.7.
    """

    table: pd.DataFrame
    variant_id: str

    def summary(self) -> dict[str, str]:
        """The best fit, and how many others are within two standard errors of it."""
        close = int((self.table["behind"] < 2 * self.table["behind_se"]).sum())
        best = f"{self.table['fit'].iloc[0]}, with {counted(close, 'other')} within two standard errors"
        return {"variant": self.variant_id, "best": best}

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Each fit's gain over no effect, give or take two standard errors."""
        from bayesmclr.plots.summaries import intervals

        gain, error = self.table["gain"], 2 * self.table["gain_se"]
        return intervals(
            self.table["fit"], gain, gain - error, gain + error, "Gain in log predictive density", ax
        )


def compare(
    fits: Mapping[str, Posterior], cohort: Cohort, strata: Strata | None, variant_id: str, **options: Any
) -> Ranking:
    """Rank `fits`, by name, by Pareto-smoothed leave-one-out over strata at one variant."""
    import arviz as az

    if not fits:
        raise InputError("There is no fit to compare. Pass them by name: {'one': fit, 'other': fit}.")
    gains, nulls, facts = {}, {}, []
    for name, fit in fits.items():
        tree = log_likelihood(fit, cohort, strata, variant_id, **options)
        loo = az.loo(tree, pointwise=True, reff=1.0)
        nulls[name] = tree["constant_data"]["no_effect"].to_series()
        gains[name] = loo.elpd_i.to_series() - nulls[name]
        facts.append({"fit": name, "parameters": float(loo.p), "unreliable": int((loo.pareto_k > 0.7).sum())})
    baseline = pd.DataFrame(nulls)
    if unlike := int((baseline.max(axis=1) - baseline.min(axis=1) > 1e-6).sum()):
        raise InputError(
            f"These fits differ in who is compared in {counted(unlike, 'stratum', 'strata')}, so they "
            "predict different data. Compare joint fits with joint fits, on people called at all their "
            "variants, and use strata that do not mix the groups of a heterogeneity model."
        )
    pointwise = pd.DataFrame(gains).fillna(0)
    behind = pointwise.rsub(pointwise[pointwise.sum().idxmax()], axis=0)
    table = pd.DataFrame(facts)
    for column, values in (("behind", behind), ("gain", pointwise)):
        table.insert(1, f"{column}_se", (values.std() * np.sqrt(len(values))).to_numpy())
        table.insert(1, column, values.sum().to_numpy())
    return Ranking(table.sort_values("behind", ignore_index=True), variant_id)


@dataclass(frozen=True, eq=False, repr=False)
class Sensitivity(Result):
    """Posteriors under narrower and wider priors.

    Attributes
    ----------
    table
        ``variant_id``, ``factor``, the summary of ``beta``, and ``shift``: the mean's move from that at
        factor 1, in that posterior's standard deviations.
    """

    table: pd.DataFrame

    def summary(self) -> dict[str, str]:
        """The largest shift."""
        worst = self.table.loc[self.table["shift"].abs().idxmax()]
        where = f"{worst['variant_id']}, with scales times {worst['factor']:g}"
        return {"largest shift": f"{worst['shift']:+.2f} standard deviations ({where})"}

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The first ten variants' effects under each prior."""
        from bayesmclr.plots.summaries import intervals

        shown = self.table[self.table["variant_id"].isin(self.table["variant_id"].unique()[:10])]
        shown = shown.sort_values(["variant_id", "factor"])
        labels = shown["variant_id"] + shown["factor"].map(", scales times {:g}".format)
        bounds = shown["beta_lower"], shown["beta_upper"]
        return intervals(labels, shown["beta_mean"], *bounds, "Beta, with its 95% interval", ax)


def prior_sensitivity(
    cohort: Cohort,
    strata: Strata | None = None,
    scan: Scan | None = None,
    *,
    factors: Sequence[float] = (0.5, 2.0),
    **options: Any,
) -> Sensitivity:
    """Fit as `posterior` would, and again with the prior's scales of effect times each of `factors`."""
    problem = pose(cohort, strata, scan, **options)
    if not (len(problem.variants) and all(0 < factor < np.inf for factor in factors)):
        raise InputError("A sensitivity analysis needs positive factors, and hits or named variants.")
    settings, tables = problem.settings, []
    for factor in dict.fromkeys([1.0, *factors]):
        keys = settings.prior.keys() & {"scales", "effect_scale", "dominance_scale", "between_median"}
        scaled = {key: np.multiply(settings.prior[key], factor).tolist() for key in keys}
        table = fit_problem(replace(problem, settings=replace(settings, prior=settings.prior | scaled))).table
        tables.append(table[["variant_id", "beta_mean", "beta_sd", "beta_lower", "beta_upper", "sound"]])
        shift = (table["beta_mean"] - tables[0]["beta_mean"]) / tables[0]["beta_sd"].clip(lower=1e-3)
        tables[-1] = tables[-1].assign(factor=factor, shift=shift)
    return Sensitivity(pd.concat(tables).sort_index(kind="stable").reset_index(drop=True))
