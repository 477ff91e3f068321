"""The notebooks run, and are committed with their results. Execute them with ``pytest -m notebooks``."""

import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


@pytest.mark.notebooks
@each_notebook
def test_it_runs_in_an_empty_folder(path, tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND")
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(notebook, timeout=900, resources={"metadata": {"path": tmp_path}}).execute()
    assert any("image/png" in output.get("data", {}) for output in outputs(notebook))


@each_notebook
def test_it_is_stored_executed_and_small(path):
    notebook = nbformat.read(path, as_version=4)
    nbformat.validate(notebook)
    counts = [cell.execution_count for cell in notebook.cells if cell.cell_type == "code"]
    assert counts == list(range(1, len(counts) + 1))
    assert not any(output.output_type == "error" for output in outputs(notebook))
    assert any("image/png" in output.get("data", {}) for output in outputs(notebook))
    assert not any("execution" in cell.metadata for cell in notebook.cells)
    assert not re.search(r"""[\s"'(]/(home|tmp|opt|work|Users)/""", path.read_text(encoding="utf-8"))
    assert path.stat().st_size < 1_000_000


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]
