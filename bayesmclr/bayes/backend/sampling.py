"""The one place that calls a sampler: NUTS, its checks, and a rerun if they fail."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import arviz as az
import numpy as np
import nutpie
import pandas as pd
import pymc as pm
from nutpie.compiled_pyfunc import from_pyfunc
from xarray import DataTree

from bayesmclr.arrays import Floats
from bayesmclr.bayes.backend.compilation import Compiled
from bayesmclr.errors import InputError
from bayesmclr.results import counted
from bayesmclr.runtime.parallel import progress

R_HAT_BELOW = 1.01
EFFECTIVE_DRAWS_ABOVE = 400
SAFER_ACCEPTANCE, SAFER_LENGTH = 0.97, 3
MOST_VALUES = 50_000_000
"""Chains times draws times parameters. A rerun holds three times as many, in several copies."""


@dataclass(frozen=True, eq=False)
class Fit:
    """Draws and their checks.

    Attributes
    ----------
    checks
        ``r_hat``, ``ess_bulk`` and ``sound`` by variant. The first two are those of ``beta``. A variant is
        sound if nothing diverged, and its own variables and all shared ones pass.
    """

    idata: DataTree
    checks: pd.DataFrame
    faults: list[str]
    notes: list[str]


def is_internal(name: str) -> bool:
    """Variables whose names start with an underscore serve the sampler. They are neither kept nor checked."""
    return name.startswith("_")


def sample(model: pm.Model, settings: Mapping[str, Any], seed: int) -> Fit:
    """Sample `model` with the ``[sampler]`` `settings`. If a check fails, rerun longer in smaller steps."""
    compiled = Compiled(model)
    if (values := settings["chains"] * settings["draws"] * compiled.size) > MOST_VALUES:
        raise InputError(
            f"{settings['chains']} chains of {settings['draws']:,} draws of {compiled.size:,} parameters are "
            f"{values:,} values, and the limit is {MOST_VALUES:,}. Ask for fewer draws or variants."
        )
    fit = _checked(_draw(model, compiled, seed, **settings))
    if not fit.faults:
        return fit
    safer = {
        "chains": settings["chains"],
        "draws": SAFER_LENGTH * settings["draws"],
        "tune": SAFER_LENGTH * settings["tune"],
        "target_accept": max(SAFER_ACCEPTANCE, settings["target_accept"]),
    }
    second = _checked(_draw(model, compiled, seed + 1, **safer))
    second.notes.append(f"The first run had {' and '.join(fit.faults)}, so it was rerun with safer settings.")
    if second.faults:
        second.notes.append(
            f"The rerun still had {' and '.join(second.faults)}, so no interval is given for "
            f"{counted(int((~second.checks['sound']).sum()), 'variant')}. Raise draws and tune."
        )
    return second


def _draw(
    model: pm.Model,
    compiled: Compiled,
    seed: int,
    *,
    chains: int,
    draws: int,
    tune: int,
    target_accept: float,
) -> DataTree:
    with progress("Sampling", chains * (draws + tune), "draw") as bar:

        def keep(point: Floats) -> dict[str, Floats]:
            bar.update()
            return {"point": point}

        target = from_pyfunc(
            compiled.size,
            lambda: compiled.density,
            lambda *_: keep,
            [np.dtype(float)],
            [(compiled.size,)],
            ["point"],
            make_initial_point_fn=lambda start: np.random.default_rng(start).uniform(-1, 1, compiled.size),
        )
        # The density holds the interpreter's lock, so a second thread would only wait.
        sampler = nutpie.sample(
            target,
            draws=draws,
            tune=tune,
            chains=chains,
            cores=1,
            seed=seed,
            target_accept=target_accept,
            save_warmup=False,
            progress_bar=False,
            blocking=False,  # Blocking, nutpie answers Ctrl-C with the draws so far, as if it had finished.
        )
        try:
            trace = sampler.wait()
        except BaseException:
            sampler.cancel()
            raise
    values = compiled.values(trace["posterior"]["point"].to_numpy())
    kept = {name: value for name, value in values.items() if not is_internal(name)}
    statistics = ("diverging", "depth", "energy", "logp", "n_steps", "step_size")
    groups = {
        "posterior": kept,
        "sample_stats": {name: trace["sample_stats"][name].to_numpy() for name in statistics},
    }
    coords = {name: list(labels) for name, labels in model.coords.items()}
    return az.from_dict(groups, coords=coords, dims=compiled.dims)


def _checked(idata: DataTree) -> Fit:
    posterior = idata["posterior"].to_dataset()
    if not (variants := posterior.sizes["variant"]):
        posterior = posterior.drop_dims("variant")
    with np.errstate(invalid="ignore", divide="ignore"):
        r_hat, ess = az.rhat(posterior), az.ess(posterior, method="bulk")
    # An effect that is zero in every draw has no R-hat, and nothing to mix.
    constant = posterior.max(("chain", "draw")) == posterior.min(("chain", "draw"))
    r_hat = r_hat.where(~constant, 1.0)
    ess = ess.where(~constant, posterior.sizes["chain"] * posterior.sizes["draw"])
    divergences = int(idata["sample_stats"]["diverging"].sum())
    sound = np.full(variants, divergences == 0)
    for passed in ((r_hat < R_HAT_BELOW) & (ess > EFFECTIVE_DRAWS_ABOVE)).values():
        sound &= passed.all([dim for dim in passed.dims if dim != "variant"]).to_numpy()

    worst = np.max([values.to_numpy().max() for values in r_hat.values()])
    fewest = np.min([values.to_numpy().min() for values in ess.values()])
    faults = [counted(divergences, "divergence")] * (divergences > 0)
    faults += [f"an R-hat of {worst:.3f}"] * (not worst < R_HAT_BELOW)
    faults += [f"only {fewest:.0f} effective draws"] * (not fewest > EFFECTIVE_DRAWS_ABOVE)
    checks = pd.DataFrame(
        {"r_hat": np.array(r_hat.get("beta", ())), "ess_bulk": np.array(ess.get("beta", ())), "sound": sound}
    )
    return Fit(idata, checks, faults, [])
