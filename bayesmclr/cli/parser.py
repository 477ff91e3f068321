"""The commands and their options. This must load quickly: it imports no numerical library."""

import argparse
from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any, NoReturn

from bayesmclr import __version__
from bayesmclr.cli import planning, simulating
from bayesmclr.errors import InputError
from bayesmclr.pipeline.defaults import default_of
from bayesmclr.pipeline.options import DEFAULT, OPTIONS, Option

_TO_STRATA = "general read subset qc eigenmap match"
# Each analysis command, and the stages whose options it takes.
ANALYSES = {
    "run": ("every stage, through report.html", f"{_TO_STRATA} screen posterior finemap report"),
    "qc": ("read, merge and filter people and variants", "general read subset qc"),
    "eigenmap": ("map ancestry", "general read subset qc eigenmap"),
    "match": ("match affected people to controls of like ancestry", _TO_STRATA),
    "screen": ("test every variant", f"{_TO_STRATA} screen"),
    "kinship": ("estimate kinship and its eigenbasis", "general read subset qc kinship"),
    "compare": ("screen by several methods, side by side", f"{_TO_STRATA} compare"),
    "posterior": ("posterior effects of the hits", f"{_TO_STRATA} screen posterior"),
    "finemap": ("credible sets of causal variants, and HLA analyses", f"{_TO_STRATA} screen finemap"),
}
FROM_A_STUDY = {
    "report": "write the report of a stored study again, or the pages of chosen loci",
    "export": "write a stored study's results in other programs' formats",
}
_EVERYWHERE = ("eigenmap", "strata", "covar")
_HEADINGS = {
    "general": "general",
    "read": "input",
    "subset": "subsets",
    "qc": "quality control",
    "match": "matching",
}


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.undescribed: list[tuple[argparse.Action, Option]] = []

    def format_help(self) -> str:
        """Defaults are looked up only when help is shown."""
        while self.undescribed:
            action, option = self.undescribed.pop()
            if default := _default_in_words(option):
                action.help = f"{action.help} (default {default})"
        return super().format_help()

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
    _add_options(demo, (option for option in OPTIONS if option.home == "general"))

    for name, (summary, stages) in ANALYSES.items():
        analysis = command(name, summary)
        analysis.usage = "%(prog)s [GENO...] --out DIR [options]"
        analysis.epilog = (
            "The study folder remembers its genotypes and options. To take one back, give it the value "
            "`default` (or `none`, for a file), or give the opposite switch."
        )
        analysis.add_argument(
            "genotypes",
            nargs="*",
            metavar="GENO",
            help="a genotype file or PLINK prefix; several are merged (default: the study's)",
        )
        analysis.add_argument(
            "--out", metavar="DIR", required=True, help="the study folder; finished stages in it are reused"
        )
        analysis.add_argument("--fresh", action="store_true", help="forget the study's remembered options")
        taken = [o for o in OPTIONS if {*stages.split()} & {*o.stages.split()} or o.name in _EVERYWHERE]
        _add_options(analysis, taken, remembered=True)

    for name, summary in FROM_A_STUDY.items():
        stored = command(name, summary)
        stored.add_argument("--out", metavar="DIR", required=True, help="the study folder")
        _add_options(stored, (option for option in OPTIONS if name in option.stages.split()), name, True)

    for name, (summary, options) in simulating.COMMANDS.items():
        simulating.add_out(maker := command(name, summary))
        _add_options(maker, [*(option for option in OPTIONS if option.name in ("seed", "threads")), *options])
    _add_options(command("power", planning.SUMMARY), planning.OPTIONS)
    return parser


def _add_options(
    parser: argparse.ArgumentParser,
    options: Iterable[Option],
    heading: str | None = None,
    remembered: bool = False,
) -> None:
    """Options that a study remembers can also be taken back, so each switch gets its opposite."""
    groups = {}
    for option in options:
        title = heading or _HEADINGS.get(option.home, option.home)
        if title not in groups:
            groups[title] = parser.add_argument_group(title)
        flag, settings = option.flag, dict[str, Any](dest=option.name, help=option.help.replace("%", "%%"))
        if not option.is_switch:
            settings["action"] = "append" if option.repeats else "store"
            settings["type"] = _or_default(option) if remembered else option.parse
            settings["metavar"] = option.value
        elif remembered:
            flag, settings["action"] = option.spelled(True), argparse.BooleanOptionalAction
        else:
            settings["action"] = "store_true" if option.value == "on" else "store_false"
        action = groups[title].add_argument(flag, **settings)
        if isinstance(parser, _Parser) and (remembered or not option.is_switch):
            parser.undescribed.append((action, option))


def _or_default(option: Option) -> Callable[[str], Any]:
    """The option's parser, which also takes the words that ask for the default."""

    @wraps(option.parse, updated=())
    def parse(text: str) -> Any:
        if text.lower() == "none" and not option.takes_none:
            return None
        return DEFAULT if text == DEFAULT else option.parse(text)

    return parse


def _default_in_words(option: Option) -> str:
    default = default_of(option)
    if isinstance(default, bool):
        return "on" if default else "off"
    if isinstance(default, float):
        return f"{default:.3g}"
    return "" if default is None else str(default)
