"""What the site takes from the rest of the project: models, notebooks, commands' help and docstrings."""

import argparse
import re
from pathlib import Path

from mkdocs.structure.files import File

from bayesmclr.cli.parser import build_parser

ROOT = Path(__file__).parents[1]


def on_files(files, config):
    for path in sorted([*ROOT.glob("models/*.*"), *ROOT.glob("notebooks/*.ipynb")]):
        files.append(File.generated(config, path.relative_to(ROOT).as_posix(), abs_src_path=str(path)))
    return files


def on_page_markdown(markdown, page, config, files):
    # Links are written for the checkout, where docs/ lies beside those folders.
    markdown = re.sub(r"\]\(\.\./(?=models/|notebooks/)", "](", markdown).replace("](../docs/", "](../")
    if page.file.src_uri == "commands.md":
        return markdown + "".join(command_sections())
    if page.file.src_uri == "api.md":
        return markdown + "".join(api_sections(markdown))
    return markdown


def command_sections():
    [commands] = (action for action in build_parser()._actions if isinstance(action.choices, dict))
    for name, parser in commands.choices.items():
        parser.formatter_class = lambda prog: argparse.HelpFormatter(prog, max_help_position=34, width=100)
        yield f"\n## {name}\n\n```text\n{parser.format_help()}```\n"


def api_sections(markdown):
    """The docstrings of the names in the page's table."""
    for module, names in re.findall(r"^\| `(bayesmclr[\w.]*)` \|(.*?)\|", markdown, re.MULTILINE):
        yield f"\n## {module}\n"
        yield from (f"\n::: {module}.{name}\n" for name in re.findall(r"`(\w+)`", names))
