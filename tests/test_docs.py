"""The README and the manual agree with the code. ``pytest -m manual`` also runs their examples.

A page's ``python`` and ``sh`` blocks run in order, in a fresh copy of the files of `tests.stock`. The only
commands passed over are those that install, test or benchmark the package (`DEVELOPMENT`). A block fenced as
``py`` needs an outside service, and is only compiled.
"""

import re
import shlex
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import bayesmclr as bm
from bayesmclr.cli import main
from bayesmclr.cli.parser import build_parser
from tests.stock import stock

ROOT = Path(__file__).parents[1]
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("models/*.md"))]
}
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
DEVELOPMENT = re.compile(
    r"(python -m |uv )?(pip install|pytest|tests\.benchmarks)|git clone|cd bayesmclr$|uv (sync|tool)|\.ci/run"
)
[COMMANDS] = (action.choices for action in build_parser()._actions if isinstance(action.choices, dict))


def commands(block):
    """The arguments of each ``bayesmclr`` command in a shell block."""
    for line in block.replace("\\\n", " ").replace("&&", "\n").splitlines():
        words = shlex.split(line.strip().removeprefix("uv run "), comments=True)
        if words[:1] == ["bayesmclr"]:
            yield words[1:]
        elif words:
            assert DEVELOPMENT.match(" ".join(words)), f"no test runs: {line}"


def exit_code(arguments):
    try:
        return main(arguments)
    except SystemExit as stop:  # From --help and --version.
        return stop.code


@pytest.fixture(scope="module")
def stocked(tmp_path_factory):
    stock(folder := tmp_path_factory.mktemp("stock"))
    return folder


@pytest.mark.manual
@pytest.mark.parametrize("page", [page for page, text in PAGES.items() if BLOCK.search(text)])
def test_the_examples_run(page, stocked, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(stocked, tmp_path / "page"))
    names = {"__name__": "__main__"}
    for language, block in BLOCK.findall(PAGES[page]):
        if language == "python":
            lines_above = "\n" * PAGES[page].partition(block)[0].count("\n")  # For tracebacks.
            exec(compile(lines_above + block, ROOT / page, "exec"), names)
            plt.close("all")
        elif language == "sh":
            for arguments in commands(block):
                assert exit_code(arguments) == 0, shlex.join(arguments)


@pytest.mark.parametrize("page", PAGES)
def test_no_block_escapes_by_its_fence(page):
    for language, block in BLOCK.findall(PAGES[page]):
        assert language in ("python", "sh", "py", "r", "toml", "text", "")
        if language == "py":
            compile(block, page, "exec")
        elif language == "sh":
            list(commands(block))


@pytest.mark.parametrize("page", PAGES)
def test_commands_in_the_prose_have_those_options(page):
    for command, rest in re.findall(r"`bayesmclr ([a-z]+)([^`]*)`", BLOCK.sub("", PAGES[page])):
        assert set(re.findall(r"--[\w-]+", rest)) <= COMMANDS[command]._option_string_actions.keys()


def test_the_reference_lists_every_command():
    assert set(re.findall(r"^\| `(\w+)` \|", PAGES["docs/commands.md"], re.MULTILINE)) == COMMANDS.keys()


def test_the_reference_lists_every_top_level_name_in_its_module():
    rows = re.findall(r"^\| `(bayesmclr[\w.]*)` \|(.*?)\|", PAGES["docs/api.md"], re.MULTILINE)
    bold = {}
    for module, names in rows:
        for stars, name in re.findall(r"(\*\*)?`(\w+)`", names):
            documented = getattr(import_module(module), name)
            assert documented.__doc__, name
            if stars:
                bold[name] = documented
    assert bold == {name: getattr(bm, name) for name in bm.__all__}


def test_the_citation_is_of_this_version():
    assert f"\nversion: {bm.__version__}\n" in (ROOT / "CITATION.cff").read_text(encoding="utf-8")


@pytest.mark.manual
def test_the_site_builds_strictly_and_loads_nothing_from_outside(tmp_path):
    build = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True)
    pages = {path.name: path.read_text(encoding="utf-8") for path in tmp_path.rglob("*.html")}
    assert "--relative-risk" in pages["commands.html"]
    assert "target_power" in pages["api.html"]
    for name, html in pages.items():
        assert not re.search(r"""<(script|link|img|iframe)[^>]*(src|href)=["']?(https?:)?//""", html), name
