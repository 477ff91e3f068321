"""The commands and their options. This must load quickly: it imports no numerical library."""

import argparse
from collections.abc import Iterable
from typing import Any, NoReturn

from bayesmclr import __version__
from bayesmclr.cli import planning, simulating
from bayesmclr.errors import InputError
from bayesmclr.pipeline.options import OPTIONS, Option

_TO_STRATA = "general read qc eigenmap match"
# Each analysis command, and the stages whose options it takes.
ANALYSES = {
    "run": ("every stage, through report.html", f"{_TO_STRATA} screen posterior finemap report"),
    "qc": ("read, merge and filter people and variants", "general read qc"),
    "eigenmap": ("map ancestry", "general read qc eigenmap"),
    "match": ("match affected people to controls of like ancestry", _TO_STRATA),
    "screen": ("test every variant", f"{_TO_STRATA} screen"),
    "kinship": ("estimate kinship and its eigenbasis", "general read qc kinship"),
    "compare": ("screen by several methods, side by side", f"{_TO_STRATA} compare"),
    "posterior": ("posterior effects of the hits", f"{_TO_STRATA} screen posterior"),
    "finemap": ("credible sets of causal variants, and HLA analyses", f"{_TO_STRATA} screen finemap"),
}
FROM_A_STUDY = {
    "report": "write the report of a stored study again, or the pages of chosen loci",
    "export": "write a stored study's results in other programs' formats",
}
_EVERYWHERE = ("eigenmap", "strata", "covar")
_HEADINGS = {"general": "general", "read": "input", "qc": "quality control", "match": "matching"}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        if message.startswith("unrecognized arguments") and " -" not in message:
            message += ". An option takes one value, so quote a pattern: --controls 'chr*.bcf'"
        raise InputError(f"{message}. See `{self.prog} --help`.")


def build_parser() -> argparse.ArgumentParser:
    """Options that the user leaves out are absent from the result, so that the verbs' defaults apply."""
    parser = _Parser(
        prog="bayesmclr",
        description="Association tests and posteriors for trios, cases and borrowed controls.",
    )
    parser.add_argument("--version", action="version", version=f"bayesmclr {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        sentence = f"{summary[0].upper()}{summary[1:]}."
        added = commands.add_parser(
            name, help=summary, description=sentence, argument_default=argparse.SUPPRESS, allow_abbrev=False
        )
        added.add_argument("--quiet", action="store_true", help="print only errors")
        return added

    demo = command("demo", "simulate a study with known effects, and run all of it")
    demo.add_argument("--out", metavar="DIR", default="bayesmclr-demo", help="default: %(default)s")
    _add_options(demo, (option for option in OPTIONS if _home(option) == "general"))

    for name, (summary, stages) in ANALYSES.items():
        analysis = command(name, summary)
        analysis.usage = "%(prog)s GENO... --out DIR [options]"
        analysis.add_argument(
            "genotypes",
            nargs="*" if name == "finemap" else "+",
            metavar="GENO",
            help="a genotype file or PLINK prefix; several are merged",
        )
        analysis.add_argument(
            "--out", metavar="DIR", required=True, help="the study folder; finished stages in it are reused"
        )
        taken = {*stages.split()}
        _add_options(analysis, (o for o in OPTIONS if taken & {*o.stages.split()} or o.name in _EVERYWHERE))

    for name, summary in FROM_A_STUDY.items():
        stored = command(name, summary)
        stored.add_argument("--out", metavar="DIR", required=True, help="the study folder")
        _add_options(stored, (option for option in OPTIONS if name in option.stages.split()), name)

    for name, (summary, options) in simulating.COMMANDS.items():
        simulating.add_out(maker := command(name, summary))
        _add_options(maker, [*(option for option in OPTIONS if option.name in ("seed", "threads")), *options])
    _add_options(command("power", planning.SUMMARY), planning.OPTIONS)
    return parser


def _home(option: Option) -> str:
    return option.stages.split()[0]


def _add_options(
    parser: argparse.ArgumentParser, options: Iterable[Option], heading: str | None = None
) -> None:
    groups = {}
    for option in options:
        title = heading or _HEADINGS.get(_home(option), _home(option))
        if title not in groups:
            groups[title] = parser.add_argument_group(title)
        add = groups[title].add_argument
        shared: dict[str, Any] = {"dest": option.name, "help": option.help.replace("%", "%%")}
        if option.value in ("on", "off"):
            add(option.flag, action="store_true" if option.value == "on" else "store_false", **shared)
        else:
            add(
                option.flag,
                action="append" if option.repeats else "store",
                type=option.parse,
                metavar=option.value,
                **shared,
            )
