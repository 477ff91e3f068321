"""Whatever stops a run, the folder is left honest and the same command finishes it."""

import errno
import os
import shutil
import subprocess
import sys
from itertools import count
from pathlib import Path

import numpy as np
import pytest

import bayesmclr as bm
from bayesmclr.cli import main
from bayesmclr.io import write_bed
from bayesmclr.pipeline.folder import STATE, StudyFolder
from bayesmclr.runtime import checkpoints

TRIOS = {"qc": False, "until": "screen", "fresh": True}
posix = pytest.mark.skipif(os.name != "posix", reason="needs a limit on the size of files")


@pytest.fixture(scope="module")
def geno(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("input") / "geno"
    write_bed(bm.simulate(trios=30, cases=0, controls=0, variants=40, seed=1).cohort, prefix)
    return prefix


@pytest.fixture(scope="module")
def earlier(geno, tmp_path_factory):
    """A study whose strata and screen a run with the defaults replaces."""
    return bm.run(
        geno, out=tmp_path_factory.mktemp("earlier"), **TRIOS, seed=1, genotype_model="dominant"
    ).path


def tables(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.tsv")}


def listing(folder):
    names = {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.name != "lock"}
    return {name for name in names if not name.startswith("superseded/")}


def before_each(patch, methods, action):
    def wrapped(method):
        def changed(*arguments, **options):
            action()
            return method(*arguments, **options)

        return changed

    for name in methods:
        patch.setattr(Path, name, wrapped(getattr(Path, name)))


def test_a_kill_at_any_step_leaves_no_stray_file_and_the_same_result(geno, earlier, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "SECONDS_BETWEEN_SAVES", 0)
    out, killed = shutil.copytree(earlier, tmp_path / "study"), []

    def kill():
        """A copy is what a kill would leave: no handler has tidied it."""
        killed.append(shutil.copytree(out, tmp_path / str(len(killed))))

    with monkeypatch.context() as patch:
        before_each(patch, ["replace", "unlink"], kill)
        bm.run(geno, out=out, **TRIOS)
    assert len(killed) > 15
    for folder in killed:
        claimed = {name for record in bm.load(folder).folder.stages.values() for name in record["files"]}
        assert tables(folder).keys() <= claimed
        assert all(map(StudyFolder(folder).is_intact, tables(folder)))
        bm.run(geno, out=folder, **TRIOS)
        assert tables(folder) == tables(out)
        assert listing(folder) == listing(out)
        old = [path.read_bytes() for path in folder.glob("superseded/*/screen.tsv")]
        assert old == [tables(earlier)["screen.tsv"]]


@pytest.mark.parametrize(
    ("failure", "code", "advice"),
    [
        (OSError(errno.ENOSPC, "No space left on device"), 2, "Make room"),
        (KeyboardInterrupt(), 130, "The same command continues"),
    ],
)
def test_a_stop_at_any_write_gets_one_message(geno, tmp_path, monkeypatch, capsys, failure, code, advice):
    monkeypatch.setattr(checkpoints, "SECONDS_BETWEEN_SAVES", 0)
    whole = bm.run(geno, out=tmp_path / "whole", **TRIOS).path
    for room in count():
        out, writes = tmp_path / str(room), count()

        def write(room=room, writes=writes):
            # A disk stays full, and Ctrl-C is pressed once.
            if (made := next(writes)) == room or (made > room and code == 2):
                raise failure

        with monkeypatch.context() as patch:
            before_each(patch, ["replace"], write)
            if not (found := main(["screen", str(geno), "--no-qc", "--quiet", "--out", str(out)])):
                break
        message = capsys.readouterr().err
        assert (found, message.count("\n"), advice in message) == (code, 1, True)
        bm.run(geno, out=out, **TRIOS)
        assert (tables(out), listing(out)) == (tables(whole), listing(whole))
    assert room > 10


def test_a_result_that_cannot_be_written_leaves_the_old_one(geno, earlier, tmp_path, monkeypatch):
    def full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    out = shutil.copytree(earlier, tmp_path / "study")
    monkeypatch.setattr("bayesmclr.pipeline.stages.write_fields", full)
    with pytest.raises(OSError, match="No space"):
        bm.run(geno, out=out, **TRIOS)
    assert tables(out) == tables(earlier)
    assert bm.load(out).scan.genotype_model == "dominant"


FULL_DISK = """
import errno, resource, sys
import numpy as np, pandas as pd, xarray
from bayesmclr.bayes import Posterior
from bayesmclr.cli import main

draws = xarray.Dataset({"beta": (("chain", "draw"), np.zeros((4, 1000)))})
fit = Posterior(pd.DataFrame(), xarray.DataTree.from_dict({"posterior": draws}))
for limit in (100, 3000, 30000):
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
    try:
        fit.save("posterior.nc")
    except OSError as error:
        print(error.errno == errno.EFBIG)
resource.setrlimit(resource.RLIMIT_FSIZE, (100, resource.RLIM_INFINITY))
sys.exit(main(["qc", "geno.ped", "--no-qc", "--out", "study"]))
"""


@posix
def test_libraries_that_write_for_us_report_a_full_disk(tmp_path):
    (tmp_path / "geno.ped").write_text("f a 0 0 1 1 A G\nf b 0 0 2 2 A A\n")
    (tmp_path / "geno.map").write_text("1 x 0 5\n")
    bm.read(tmp_path / "geno.ped")  # Compiled code is cached while there is room.
    child = subprocess.run([sys.executable, "-Bc", FULL_DISK], cwd=tmp_path, capture_output=True, text=True)
    assert (child.returncode, child.stdout.split(), child.stderr.count("\n")) == (2, ["True"] * 3, 1)
    assert "room" in child.stderr
    assert not [name for name in listing(tmp_path) if "partial" in name or name.endswith(".nc")]
    assert len(bm.run(tmp_path / "geno.ped", out=tmp_path / "study", qc=False, until="qc").cohort.table) == 2


def test_only_our_own_leftovers_are_swept(geno, earlier, tmp_path):
    out = shutil.copytree(earlier, tmp_path / "study")
    (out / ".partial-notes").write_text("mine")
    (conversion := out / STATE / "genotypes" / ".partial-abc").mkdir(parents=True)
    (conversion / "calls").write_text("half")
    bm.run(geno, out=out, **TRIOS)
    assert (out / ".partial-notes").read_text() == "mine"
    assert not conversion.exists()


def test_a_damaged_checkpoint_is_done_again(tmp_path, monkeypatch):
    def screened():
        with checkpoints.resumable(tmp_path):
            found = checkpoints.screen_blocks(lambda block: {"z": np.array([block])}, [5, 6, 7], 1)
            return [columns["z"][0] for columns in found]

    monkeypatch.setattr(checkpoints, "SECONDS_BETWEEN_SAVES", 0)
    screened()
    (tmp_path / "blocks-0.npz").write_bytes(b"")
    (tmp_path / "blocks-1.npz").write_bytes((tmp_path / "blocks-1.npz").read_bytes()[:-30])
    assert screened() == [5, 6, 7]


def test_a_damaged_manifest_is_named(tmp_path):
    (tmp_path / "manifest.json").write_text('{"format": "bayesmclr study", "format_version": 1}')
    with pytest.raises(bm.InputError, match="damaged"):
        bm.load(tmp_path)


def test_a_later_failure_leaves_nothing_that_rested_on_the_old_stage(geno, earlier, tmp_path):
    out = shutil.copytree(earlier, tmp_path / "study")
    with pytest.raises(bm.InputError, match="absent"):
        bm.run(geno, out=out, **TRIOS, condition=["absent"])
    assert tables(out).keys() == {"variants.tsv", "strata.tsv", "samples.tsv"}
    assert "screen" not in bm.load(out).folder.stages


def test_a_changed_file_takes_with_it_every_result_that_read_it(geno, tmp_path):
    people, covar = bm.read(geno).samples[["FID", "IID"]], tmp_path / "covar.csv"
    options = {"out": tmp_path / "study", "qc": False, "covar": covar}
    people.assign(age=np.arange(len(people))).to_csv(covar, index=False)
    bm.run(geno, until="compare", methods=["tdt", "mclr"], **options)
    assert "compare" in bm.run(geno, until="screen", **options).folder.stages
    people.assign(age=np.arange(len(people)) % 7).to_csv(covar, index=False)
    assert "compare" not in bm.run(geno, until="screen", **options).folder.stages
    assert "comparison.tsv" not in tables(tmp_path / "study")


def test_simulating_again_removes_the_analysis_of_the_old_genotypes(tmp_path):
    def simulate(seed):
        main(["simulate", *f"--trios 9 --cases 0 --controls 0 --variants 9 --seed {seed} --out".split(), out])

    out = str(tmp_path)
    simulate(1)
    bm.run(tmp_path / "simulated", out=out, **TRIOS)
    simulate(1)
    assert "screen.tsv" in tables(tmp_path)
    simulate(2)
    assert "screen.tsv" not in tables(tmp_path)


def test_a_refused_frame_of_phenotypes_leaves_the_study_whole(geno, tmp_path):
    pheno = bm.read(geno).samples[["FID", "IID"]].assign(status="case")
    bm.run(geno, out=tmp_path, until="qc", qc=False, pheno=pheno)
    with pytest.raises(bm.InputError):
        bm.run(geno, out=tmp_path, until="qc", qc=False, pheno=pheno.assign(IID="x" + pheno["IID"]))
    assert bm.load(tmp_path).cohort.genotypes.available


@pytest.mark.parametrize("name", ["variants.tsv", "strata.tsv", "samples.tsv", "manifest.json"])
def test_no_stage_overwrites_a_users_file(geno, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(bm.InputError, match=name):
        bm.run(geno, out=tmp_path, **TRIOS)
    assert (tmp_path / name).read_text() == "mine"


def test_a_run_in_another_process_holds_the_folder_until_it_dies(geno, tmp_path):
    hold = (
        "import sys; from bayesmclr.pipeline.folder import StudyFolder\n"
        "with StudyFolder(sys.argv[1]).locked(): print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", hold, tmp_path], **pipes) as other:
        other.stdout.readline()
        with pytest.raises(bm.InputError, match="Another run"):
            bm.run(geno, out=tmp_path, **TRIOS)
        other.kill()
    assert len(bm.run(geno, out=tmp_path, **TRIOS).scan.table) == 40
