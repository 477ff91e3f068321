"""Reading reports in tests, and results made for them."""

import html
import re

import numpy as np
import xarray

from bayesmclr.bayes import Posterior
from bayesmclr.bayes.result import summarise, typed

HOSTILE = '</script><img src=x onerror="alert(1)">$\\frac{$&'


def drawn_posterior(scan, sound=True):
    """A `Posterior` of the hits with normal draws. Sampling is tested elsewhere, and is slow to compile."""
    hits, rng = scan.hits(), np.random.default_rng(0)
    draws = rng.normal(hits["beta"], hits["standard_error"], (2, 200, len(hits)))
    groups = {
        group: xarray.Dataset(
            {"beta": (("chain", "draw", "variant"), values)}, {"variant": hits["variant_id"].tolist()}
        )
        for group, values in {"posterior": draws, "prior": rng.normal(0, 0.3, draws.shape)}.items()
    }
    table = hits[["variant_id", "effect_allele"]].assign(
        **summarise("beta", draws), r_hat=1.0 if sound else 1.3, ess_bulk=400.0, sound=sound
    )
    table["relative_risk"] = np.exp(table["beta_mean"])
    table.loc[~table["sound"], ["beta_lower", "beta_upper"]] = np.nan
    return Posterior(typed(table.reset_index(drop=True)), xarray.DataTree.from_dict(groups))


def text_of(path, anchor=None):
    """The words of a report, or of one section; empty if it has no such section."""
    page = path.read_text(encoding="utf-8")
    if anchor:
        page = "".join(re.findall(f'<section id="{anchor}">.*?</section>', page, re.S))
    page = re.sub("<(script|style).*?</\\1>|<[^>]*>", " ", page, flags=re.S)
    return " ".join(html.unescape(page).split())


def anchors(path):
    return re.findall('<section id="(.*?)">', path.read_text(encoding="utf-8"))
