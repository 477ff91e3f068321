"""How the sources' small offsets vary, learned from the whole genome.

At a variant whose genotypes have variance v, and which a source imputed with quality R2, its offset has the
variance

    (v / 0.4) ^ frequency_power * (floor + slope * (1 - R2) ^ quality_power).

A share of the variants may have a larger variance than the rest. Two estimates of each offset inform this.
The checks give one that no true effect touches. The score gives a more precise one, to which true effects
add. Only offsets make the two move together, and only offsets grow as imputation gets worse.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from bayesmclr.arrays import Bools, Floats
from bayesmclr.likelihood.sources.measuring import Measurements

FEWEST_VARIANTS = 1000
MOST_LEARNED = 4
WORTH_FITTING, WORTH_KEEPING = 3.0, 2.3
"""How many standard errors a sign of offsets needs; and then the gain in likelihood from modelling them."""
EXPECTED = 1.0
"""Both, for an imputed source, where offsets are the rule."""
HARMLESS = 0.002
STRETCHES = 40
"""Standard errors come from comparing this many stretches of the genome, which allows for LD."""
GROSS = 0.7
"""The standard deviation of a gross offset, in log odds. It only keeps gross offsets out of the fit."""


@dataclass(frozen=True)
class SourceError:
    """The small offsets of one source.

    Attributes
    ----------
    heavy_share, light
        That share of the variants has the variance of the formula. The rest have `light` times as much.
    inflation
        What the offsets add to the score's variance, on average, as a share of it.
    """

    source: str
    floor: float
    slope: float
    quality_power: float
    frequency_power: float
    heavy_share: float
    light: float
    inflation: float

    def heavy_variance(self, spread: Floats, doubt: Floats) -> Floats:
        """The formula, at variants whose genotypes have the variance `spread`."""
        return (spread / 0.4) ** self.frequency_power * (self.floor + self.slope * doubt**self.quality_power)


def states(
    errors: Sequence[SourceError], names: list[str], found: Measurements
) -> list[tuple[float, Floats]]:
    """The probability and the offsets' variances of each state: all sources light, or one of them heavy."""
    light, heavy = np.zeros((2, *found.doubt.shape))
    known = {names.index(error.source): error for error in errors if error.source in names}
    for source, error in known.items():
        heavy[source] = error.heavy_variance(found.spread, found.doubt[source])
        light[source] = error.light * heavy[source]
    mixed = [
        (
            error.heavy_share / (1 - error.heavy_share),
            np.where(np.arange(len(names))[:, None] == source, heavy, light),
        )
        for source, error in known.items()
        if error.light < 1
    ]
    total = 1 + sum(odds for odds, _ in mixed)
    return [(odds / total, variances) for odds, variances in [(1.0, light), *mixed]]


def mean_variances(errors: Sequence[SourceError], names: list[str], found: Measurements) -> Floats:
    """The offsets' variances, averaged over the `states`."""
    return np.sum([share * variances for share, variances in states(errors, names, found)], axis=0)


def shows_offsets(names: list[str], found: Measurements) -> bool:
    """Whether there is enough of a hint of small offsets to read more variants for them."""
    return any(each.is_suspect(margin=1) for each in _estimates((), names, found))


def learn(names: list[str], found: Measurements) -> tuple[SourceError, ...]:
    """Add sources one at a time, the plainest offender first. Clean data give none."""
    errors: list[SourceError] = []
    tried: set[str] = set()
    while len(errors) < MOST_LEARNED:
        left = [each for each in _estimates(errors, names, found) if each.source not in tried]
        if not (suspects := [each for each in left if each.is_suspect()]):
            break
        # Rounding makes a tie between equivalent sources fall to the first.
        worst = max(suspects, key=lambda each: round(each.strength(), 3))
        tried.add(worst.source)
        if (error := worst.fit()) and error.inflation > HARMLESS:
            errors.append(error)
    return tuple(errors)


def _estimates(
    errors: Sequence[SourceError], names: list[str], found: Measurements
) -> Iterator["_Estimates"]:
    given = found.given_checks(mean_variances(errors, names, found))
    for source, name in enumerate(names):
        leverage = given.leverage[source]
        # A rare variant's sums are too far from normal, and a source that hardly counts does no harm.
        usable: Bools = (given.variance > 2) & (leverage**2 * found.spread > 0.01 * given.variance)
        if usable.sum() >= FEWEST_VARIANTS:
            precision = np.maximum(given.precision[source, usable], 1e-6)
            yield _Estimates(
                name,
                given.pull[source, usable] / precision,
                1 / precision,
                given.score[usable] / leverage[usable],
                given.variance[usable] / leverage[usable] ** 2,
                found.spread[usable],
                found.doubt[source, usable],
            )


def _standard_errors_above_zero(values: Floats) -> float:
    means = np.array([stretch.mean() for stretch in np.array_split(values, STRETCHES)])
    return float(means.mean() / (means.std(ddof=1) + 1e-12) * np.sqrt(STRETCHES))


# The fitted parameters: where each starts, and its bounds. Variances are logs, relative to the score's noise.
_PARAMETERS = {
    "floor": (-2.0, -12.0, 5.0),
    "slope": (1.0, -12.0, 10.0),
    "quality_power": (1.0, 0.5, 3.0),
    "frequency_power": (1.3, 0.0, 2.5),
    "heavy_share": (logit(0.15), logit(0.03), logit(0.6)),
    "light": (-2.0, -8.0, 0.0),
    "polygenic": (-4.0, -10.0, 2.0),
    "large_effect": (3.0, 1.0, 8.0),
    "large_share": (logit(0.005), logit(1e-5), logit(0.3)),
    "leak": (0.0, -0.5, 0.5),
    "gross_share": (logit(0.001), logit(1e-5), logit(0.05)),
}
_OFF = -40.0


@dataclass(frozen=True, eq=False)
class _Estimates:
    """One source's offsets as the checks and the score estimate them, with each one's variance."""

    source: str
    by_checks: Floats
    check_noise: Floats
    by_score: Floats
    score_noise: Floats
    spread: Floats
    doubt: Floats

    def _products(self) -> tuple[Floats, Floats]:
        """Terms of mean zero without offsets: the estimates' product, and doubt times the score's square."""
        checks = np.clip(self.by_checks / np.sqrt(self.check_noise), -3, 3)
        score = np.clip(self.by_score / np.sqrt(self.score_noise), -3, 3)
        together = checks * score * (self.check_noise < 1e4 * self.score_noise)
        doubt = np.minimum(self.doubt, 0.3)
        return together, (doubt - doubt.mean()) * (score**2 - np.mean(score**2))

    def signs(self) -> list[float]:
        """The evidence for any offsets, and for offsets that follow quality, in standard errors."""
        return [_standard_errors_above_zero(products) for products in self._products()]

    def is_suspect(self, margin: float = 0) -> bool:
        """Whether the `signs` are within `margin` of being worth a fit."""
        together, with_quality = self.signs()
        return together + margin > WORTH_FITTING or (self._is_imputed and with_quality + margin > EXPECTED)

    @property
    def _is_imputed(self) -> bool:
        return bool(np.ptp(self.doubt))

    def strength(self) -> float:
        """Both together, as if variants were unlinked, which ranks sources more steadily."""
        return sum(
            max(float(terms.sum()), 0) ** 2 / float(terms @ terms + 1e-12) for terms in self._products()
        )

    def fit(self) -> SourceError | None:
        """The simplest model that the data call for: no offsets, one variance, or two."""
        off = {"floor": _OFF} if self.signs()[0] < WORTH_FITTING else {}
        if not self._is_imputed:
            off["slope"] = _OFF
        best, (_, reached) = None, self._maximise({"floor": _OFF, "slope": _OFF, "light": 0.0})
        for held in (off | {"light": 0.0}, off):
            values, logs = self._maximise(held)
            needed = EXPECTED if self._is_imputed and best is None else WORTH_KEEPING
            if _standard_errors_above_zero(logs - reached) > needed:
                best, reached = values, logs
        if best is None:
            return None
        share, light = float(expit(best["heavy_share"])), float(np.exp(best["light"]))
        floor, slope = (self._unit * float(np.exp(best[name])) for name in ("floor", "slope"))
        inflation = np.mean(sum(self._heavy(best)) / self.score_noise) * (share + (1 - share) * light)
        powers = best["quality_power"], best["frequency_power"]
        return SourceError(self.source, floor, slope, *powers, share, light, float(inflation))

    @property
    def _unit(self) -> float:
        return float(np.median(self.score_noise))

    def _heavy(self, values: dict[str, float]) -> tuple[Floats, Floats]:
        """The two parts of `SourceError.heavy_variance`."""
        scale = self._unit * (self.spread / 0.4) ** values["frequency_power"]
        return scale * np.exp(values["floor"]), scale * np.exp(values["slope"]) * self.doubt ** values[
            "quality_power"
        ]

    def _maximise(self, held: dict[str, float]) -> tuple[dict[str, float], Floats]:
        """The best parameters with some `held`, and each variant's log-likelihood there."""
        from scipy.optimize import minimize

        free = [name for name in _PARAMETERS if name not in held]

        def named(point: Floats) -> dict[str, float]:
            return held | dict(zip(free, point.tolist(), strict=True))

        def loss(point: Floats) -> tuple[float, Floats]:
            logs, gradient = self._log_likelihood(named(point))
            return -float(logs.sum()) / 100, -np.array([gradient[name] for name in free]) / 100

        start, bounds = [_PARAMETERS[name][0] for name in free], [_PARAMETERS[name][1:] for name in free]
        options = {"maxiter": 80, "ftol": 0.3 / len(self.spread) ** 1.5}
        best = named(minimize(loss, start, jac=True, bounds=bounds, method="L-BFGS-B", options=options).x)
        return best, self._log_likelihood(best)[0]

    def _log_likelihood(self, values: dict[str, float]) -> tuple[Floats, dict[str, float]]:
        """Each variant's log-likelihood, and the gradient of their sum.

        A variant's offset is light, heavy or gross, and its true effect is polygenic or large. A large effect
        may leak into the checks, as when it is stronger in trios than in cases.
        """
        heavy_share, large, gross = (
            expit(values[name]) for name in ("heavy_share", "large_share", "gross_share")
        )
        floor, sloped = self._heavy(values)
        heavy, light = floor + sloped, np.exp(values["light"])
        effects = [np.exp(values[name]) * self.score_noise for name in ("polygenic", "large_effect")]
        kinds = [(offset, effect) for offset in (0, 1) for effect in (0, 1)] + [(2, 0)]
        offsets, leaks = [light * heavy, heavy, (GROSS * self.spread) ** 2], [0.0, values["leak"]]
        offset_shares = [(1 - heavy_share) * (1 - gross), heavy_share * (1 - gross), gross]
        parts = np.array([self._normal(offsets[o], effects[e], leaks[e]) for o, e in kinds])
        logs = parts[:, 0] + np.log([[offset_shares[o] * (large if e else 1 - large)] for o, e in kinds])
        top = logs.max(axis=0)
        weights = np.exp(logs - top)
        total = weights.sum(axis=0)
        weights /= total

        by_offset, by_effect, by_leak = (weights * parts[:, k] for k in (1, 2, 3))
        by_light, counts = by_offset[:2].sum(axis=0) * light, weights.sum(axis=1)
        by_heavy = by_light + by_offset[2:4].sum(axis=0)
        gradient = {
            "floor": by_heavy @ floor,
            "slope": by_heavy @ sloped,
            "quality_power": by_heavy @ (sloped * np.log(self.doubt + 1e-30)),
            "frequency_power": by_heavy @ (heavy * np.log(self.spread / 0.4)),
            "heavy_share": counts[2:4].sum() - heavy_share * counts[:4].sum(),
            "light": by_light @ heavy,
            "polygenic": by_effect[::2].sum(axis=0) @ effects[0],
            "large_effect": by_effect[1::2].sum(axis=0) @ effects[1],
            "large_share": counts[1::2].sum() - large * counts.sum(),
            "leak": by_leak[1::2].sum(),
            "gross_share": counts[4] - gross * counts.sum(),
        }
        return top + np.log(total), gradient

    def _normal(self, offset: Floats, effect: Floats, leak: float) -> list[Floats]:
        """The two estimates' log density, and its derivatives in `offset`, `effect` and `leak`."""
        of_checks = self.check_noise + offset + leak**2 * effect
        of_score, shared = self.score_noise + offset + effect, offset + leak * effect
        determinant = of_checks * of_score - shared**2
        # The inverse covariance is [[a, c], [c, b]], and (p, q) is that times the estimates.
        a, b, c = of_score / determinant, of_checks / determinant, -shared / determinant
        p, q = a * self.by_checks + c * self.by_score, c * self.by_checks + b * self.by_score
        along_effect = leak * p + q
        return [
            -(p * self.by_checks + q * self.by_score + np.log(determinant)) / 2,
            ((p + q) ** 2 - (a + b + 2 * c)) / 2,
            (along_effect**2 - (leak**2 * a + b + 2 * leak * c)) / 2,
            effect * (p * along_effect - (leak * a + c)),
        ]
