"""The verb `power` and its result."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from math import exp, isnan, log
from numbers import Integral
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesmclr.errors import InputError
from bayesmclr.planning.designs import Sets, effective_sample_size, even_sets, given_sets
from bayesmclr.planning.evidence import LARGEST_RELATIVE_RISK, detectable_beta, rejection_rate
from bayesmclr.results import Result, counted
from bayesmclr.strata import Strata

if TYPE_CHECKING:
    from matplotlib.axes import Axes

CONTROLS_EACH = (0, 0.25, 0.5, 0.75, 1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10, 15, 20)
UNLIMITED = 10_000
"""Controls for each affected person that stand for no limit."""
WORTHWHILE_SHARE = 0.9
MOST_PEOPLE = 10**7
FEWEST_ALLELES = 10


@dataclass(frozen=True, eq=False, repr=False)
class Power(Result):
    """The power of a design, and how it would change with the number of controls.

    Attributes
    ----------
    table
        ``design``, ``controls``, ``effective_sample_size``, ``power`` and ``detectable_relative_risk``.
        The first row is the design as ``given``. The others share out a range of controls ``even``-ly.
    power_limit
        The power with unlimited controls.
    controls_needed
        The fewest controls that give `target_power`, or None if no number does.
    controls_worthwhile
        The fewest that bring nine tenths of the effective sample size that unlimited controls would add.
    """

    table: pd.DataFrame
    trios: int
    cases: int
    frequency: float
    relative_risk: float
    alpha: float
    target_power: float
    power_limit: float
    controls_needed: int | None
    controls_worthwhile: int

    @property
    def power(self) -> float:
        """The chance that the given design finds the effect."""
        return float(self.table["power"].iloc[0])

    @property
    def detectable_relative_risk(self) -> float:
        """The weakest effect, on the same side of 1, that the given design finds with `target_power`."""
        return float(self.table["detectable_relative_risk"].iloc[0])

    def summary(self) -> dict[str, str]:
        """The design, its power, and what more controls would bring."""
        given, target = self.table.iloc[0], f"{self.target_power:.0%} power"
        people = {"trio": self.trios, "case": self.cases, "control": given["controls"]}
        weakest, needed = self.detectable_relative_risk, self.controls_needed
        facts = {
            "design": ", ".join(counted(number, noun) for noun, number in people.items()),
            "effective sample size": f"{given['effective_sample_size']:,.0f}",
            "effect": f"relative risk {self.relative_risk:g} a copy, allele frequency {self.frequency:g}",
            "power": f"{self.power:.1%} at p < {self.alpha:g}",
            "with unlimited controls": f"{self.power_limit:.1%}",
            f"relative risk for {target}": "none is enough" if isnan(weakest) else f"{weakest:.3f}",
            f"controls for {target}": "no number is enough" if needed is None else f"{needed:,}",
            "controls worth getting": f"{self.controls_worthwhile:,}, which bring {WORTHWHILE_SHARE:.0%} "
            "of the information that any number could",
        }
        if 2 * (self.trios + self.cases) * min(self.frequency, 1 - self.frequency) < FEWEST_ALLELES:
            facts["caution"] = "so few affected people carry the rarer allele that these figures are rough"
        return facts

    def preview(self) -> pd.DataFrame:
        """The given design, and every third of the others."""
        return self.table.iloc[np.r_[0, 1 : len(self.table) : 3]]

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Power against the number of controls, with the given design and the limit marked."""
        from bayesmclr.plots.style import BLUE, GREY, VERMILION, prepared

        ax, even = prepared(ax, (5.5, 3.6)), self.table.iloc[1:]
        ax.plot(even["controls"], even["power"], color=BLUE, label="evenly matched")
        ax.axhline(self.power_limit, color=GREY, linestyle="--", label="unlimited controls")
        ax.axvline(self.controls_worthwhile, color=GREY, linestyle=":", label="controls worth getting")
        ax.plot(self.table["controls"].iloc[0], self.power, "o", color=VERMILION, label="this design")
        ax.set(xlabel="Controls", ylabel=f"Power at p < {self.alpha:g}", ylim=(-0.02, 1.02))
        ax.set_title(
            f"{counted(self.trios, 'trio')} and {counted(self.cases, 'case')}; "
            f"relative risk {self.relative_risk:g}, frequency {self.frequency:g}",
            fontsize="medium",
        )
        ax.xaxis.set_major_formatter("{x:,.0f}")
        ax.locator_params(axis="x", nbins=6)
        ax.yaxis.set_major_formatter("{x:.0%}")
        ax.legend(edgecolor="none", framealpha=1)
        return ax


def power(
    strata: Strata | None = None,
    *,
    trios: int = 0,
    cases: int = 0,
    controls: int = 0,
    frequency: float = 0.2,
    relative_risk: float = 1.5,
    alpha: float = 5e-8,
    target_power: float = 0.8,
) -> Power:
    """The power of the default screen at one autosomal variant, and the weakest effect it can detect.

    The effect is multiplicative, the variant is typed without error, and controls are a sample of the
    population, as public controls are. Nothing is simulated.

    Parameters
    ----------
    strata
        A study's own strata, in place of the three counts.
    trios, cases, controls
        They are taken to be matched evenly, which needs controls of the affected people's ancestries.
    frequency
        Of the effect allele, in the population.
    relative_risk
        For each copy of the effect allele. Below 1 it protects.
    alpha
        The two-sided p-value that counts as a discovery.
    target_power
        The power for which the detectable effect and the controls needed are found.

    Examples
    --------
    >>> plan = power(trios=500, cases=200, controls=2000)
    >>> round(plan.power, 1), round(plan.detectable_relative_risk, 1)
    (0.6, 1.6)
    """
    counts = {"trios": trios, "cases": cases, "controls": controls}
    _check(counts, frequency, relative_risk, alpha, target_power)
    if strata is None:
        sets = even_sets(trios, cases, controls)
    elif not isinstance(strata, Strata):
        raise InputError(f"strata cannot be a {type(strata).__name__}. Pass match(...), or name the counts.")
    elif any(counts.values()):
        raise InputError("A study's strata fix its trios, cases and controls. Give the strata or the counts.")
    else:
        sets, (trios, cases, controls) = given_sets(strata), strata.shapes().sum().tolist()
    if not (affected := trios + cases):
        raise InputError("The design has no affected person. Give the number of trios, of cases, or both.")
    beta = log(relative_risk)

    def chance(sets: Sets) -> float:
        return rejection_rate(sets, frequency, beta, alpha)

    def row(design: str, controls: int, sets: Sets) -> dict[str, object]:
        return {
            "design": design,
            "controls": controls,
            "effective_sample_size": effective_sample_size(sets),
            "power": chance(sets),
            "detectable_relative_risk": exp(detectable_beta(sets, frequency, beta, alpha, target_power)),
        }

    def fewest_controls(measure: Callable[[Sets], float], goal: float) -> int:
        numbers = range(UNLIMITED * affected + 1)
        return bisect_left(numbers, goal, key=lambda number: measure(even_sets(trios, cases, number)))

    none, unlimited = (even_sets(trios, cases, number) for number in (0, UNLIMITED * affected))
    least, most = effective_sample_size(none), 4 * affected
    steps = sorted({controls, *(round(each * affected) for each in CONTROLS_EACH)})
    rows = [row("given", controls, sets), *(row("even", n, even_sets(trios, cases, n)) for n in steps)]
    return Power(
        pd.DataFrame(rows),
        trios,
        cases,
        frequency,
        relative_risk,
        alpha,
        target_power,
        chance(unlimited),
        fewest_controls(chance, target_power) if chance(unlimited) >= target_power else None,
        fewest_controls(effective_sample_size, least + WORTHWHILE_SHARE * (most - least) - 1e-9),
    )


def _check(
    counts: dict[str, int], frequency: float, relative_risk: float, alpha: float, target_power: float
) -> None:
    for name, count in counts.items():
        if not (isinstance(count, Integral) and 0 <= count <= MOST_PEOPLE):
            raise InputError(f"{name} must be a whole number from 0 to {MOST_PEOPLE:,}, not {count!r}.")
    ranges = {
        "frequency": (frequency, 1e-6, 1 - 1e-6),
        "relative_risk": (relative_risk, 1 / LARGEST_RELATIVE_RISK, LARGEST_RELATIVE_RISK),
        "alpha": (alpha, 1e-300, 0.2),
        "target_power": (target_power, 0.25, 0.999),
    }
    for name, (value, low, high) in ranges.items():
        if not low <= value <= high:
            raise InputError(f"{name} must be from {low:g} to {high:g}, not {value:g}.")
    if abs(log(relative_risk)) < 1e-3:
        raise InputError(f"A relative_risk of {relative_risk:g} is no effect. Give one such as 1.3, or 0.8.")
