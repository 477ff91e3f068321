import numpy as np
import pandas as pd
import pytest

from bayesmclr.runtime.files import atomic, unguard, write_tsv


def test_tables_are_written_as_documented(tmp_path):
    write_tsv(
        pd.DataFrame({"id": ["007", ""], "x": [1e-30, np.nan], "hit": [True, False]}), tmp_path / "t.tsv"
    )
    assert (tmp_path / "t.tsv").read_text() == "id\tx\thit\n007\t1e-30\ttrue\nNA\tNA\tfalse\n"


def test_text_that_a_spreadsheet_would_run_stays_text_and_reads_back(tmp_path):
    names = ["=1+1", "@SUM(A1)", "-2+3", "+cmd", "'=quoted", "-", "-9", "rs1"]
    write_tsv(pd.DataFrame({"id": names}), tmp_path / "t.tsv")
    written = (tmp_path / "t.tsv").read_text().splitlines()[1:]
    assert written == [f"'{name}" for name in names[:5]] + names[5:]
    assert unguard(pd.Series(written)).tolist() == names


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "result").write_text("old")
    with pytest.raises(OSError, match="full"), atomic(tmp_path / "result") as scratch:
        scratch.write_text("half")
        raise OSError("full")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
