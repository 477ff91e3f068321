"""The command ``power``. Nothing heavy is imported until it runs."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from bayesmclr.errors import InputError
from bayesmclr.pipeline.options import Option

SUMMARY = "power, the smallest detectable effect, and how many controls are worth getting"
OPTIONS = (
    Option("trios", "design", "N", "affected children with both parents", int),
    Option("cases", "design", "N", "unrelated affected people", int),
    Option("controls", "design", "N", "unrelated controls", int),
    Option("study", "design", "DIR", "use this study folder's strata, in place of the counts"),
    Option("frequency", "effect", "X", "of the effect allele", float),
    Option("relative_risk", "effect", "X", "for each copy", float),
    Option("alpha", "effect", "P", "the p-value of a discovery", float),
    Option("target_power", "effect", "X", "the power to aim for", float),
    Option("table", "output", "FILE", "write power by number of controls, tab-separated"),
    Option("plot", "output", "FILE", "draw it, as .png, .svg or .pdf"),
)
PICTURES = (".png", ".svg", ".pdf")


def run(say: Callable[[str], object], options: dict[str, Any]) -> None:
    """Print a plan, and write its table and plot if asked."""
    from bayesmclr.planning import power
    from bayesmclr.runtime.files import atomic

    table, plot = options.pop("table", None), options.pop("plot", None)
    if plot is not None and Path(plot).suffix.lower() not in PICTURES:
        raise InputError(f"--plot {plot}: the name must end in one of {', '.join(PICTURES)}.")
    if "study" in options:
        from bayesmclr.pipeline.study import load

        options["strata"] = load(options.pop("study")).strata
    plan = power(**options)
    formats = {
        "controls": "{:,}".format,
        "effective_sample_size": "{:,.0f}".format,
        "power": "{:.1%}".format,
        "detectable_relative_risk": "{:.3f}".format,
    }
    say(f"{plan}\n\n{plan.table.to_string(index=False, formatters=formats, na_rep='NA')}")
    if table is not None:
        plan.save(table)
    if plot is not None:
        from matplotlib.figure import Figure

        figure = Figure(figsize=(6, 4), layout="constrained")
        plan.plot(figure.add_subplot())
        with atomic(plot) as scratch:
            figure.savefig(scratch, dpi=150)
