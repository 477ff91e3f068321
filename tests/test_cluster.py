"""A real scheduler and worker processes, on loopback."""

import os
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest

import bayesmclr as bm
from bayesmclr.cli import main
from bayesmclr.io import write_bed
from bayesmclr.runtime.cluster import on_cluster, spread

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with distributed.LocalCluster(silence_logs=50, **options) as cluster, cluster.get_client() as client:
        yield client


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """The arguments of a screen of eight blocks, and its table from one thread."""
    folder = tmp_path_factory.mktemp("cluster")
    cohort = bm.simulate(trios=50, cases=50, controls=150, variants=36_000, fst=0, effects=[1.5]).cohort
    write_bed(cohort, folder / "geno")
    cohort.samples[["FID", "IID"]].assign(stratum=cohort.samples.index % 100).to_csv(
        folder / "strata.csv", index=False
    )
    arguments = ["screen", f"{folder}/geno", "--strata", f"{folder}/strata.csv", "--no-qc", "--quiet"]
    assert main([*arguments, "--out", f"{folder}/local", "--threads", "1"]) == 0
    return arguments, (folder / "local" / "screen.tsv").read_bytes()


def test_a_cluster_gives_the_same_bytes(client, study, tmp_path):
    arguments, expected = study
    with distributed.get_task_stream(client) as tasks:
        assert main([*arguments, "--out", str(tmp_path), "--scheduler", client.scheduler.address]) == 0
    assert len(tasks.data) >= 8
    assert (tmp_path / "screen.tsv").read_bytes() == expected


@pytest.mark.parametrize("method", ["armitage", "lmm"])
def test_other_methods_take_a_client(client, method):
    cohort = bm.simulate(trios=0, cases=60, controls=90, variants=1500).cohort
    there, here = (bm.screen(cohort, method=method, scheduler=where).table for where in (client, None))
    pd.testing.assert_frame_equal(there, here, check_exact=True)


@pytest.fixture(scope="module")
def signals():
    """Trios with two loci, and their screen."""
    cohort = bm.simulate(trios=300, cases=0, controls=0, variants=2200, effects=[1.0, 1.0]).cohort
    return cohort, bm.screen(cohort)


def test_posteriors_are_the_same_on_a_cluster(client, signals):
    cohort, scan = signals
    options = {"scan": scan, "variants": cohort.variants["variant_id"][:70].tolist(), "draws": 500}
    with distributed.get_task_stream(client) as tasks:
        there = bm.posterior(cohort, scheduler=client, **options)
    assert sum(task["key"].startswith("_call") for task in tasks.data) == 3
    pd.testing.assert_frame_equal(there.table, bm.posterior(cohort, **options).table, check_exact=True)


def test_loci_are_the_same_on_a_cluster(client, signals, tmp_path, monkeypatch):
    cohort, _ = signals
    monkeypatch.chdir(tmp_path)  # where the workers are not
    cohort.samples[["FID", "IID"]].assign(age=cohort.samples.index % 7).to_csv("covar.csv", index=False)
    scan = bm.screen(cohort, covar="covar.csv")
    with distributed.get_task_stream(client) as tasks:
        there = bm.finemap(cohort, scan=scan, covar="covar.csv", scheduler=client)
    here = bm.finemap(cohort, scan=scan, covar="covar.csv")
    assert len(here.effects) == 2
    assert sum(task["key"].startswith("_call") for task in tasks.data) == 2
    assert here.sets[["locus", "credible_set"]].to_numpy().tolist() == [[1, 1], [2, 2]]
    for name in ("table", "sets", "effects"):
        pd.testing.assert_frame_equal(getattr(there, name), getattr(here, name))


def test_a_whole_study_is_the_same_on_a_cluster(client, tmp_path):
    write_bed(bm.simulate(trios=40, cases=30, controls=150, variants=5000).cohort, tmp_path / "geno")
    for name, options in {"one": {"threads": 1}, "two": {"threads": 2}, "far": {"scheduler": client}}.items():
        bm.run(tmp_path / "geno", out=tmp_path / name, until="screen", **options)
    for file in ("variants.tsv", "samples.tsv", "screen.tsv"):
        assert len({(tmp_path / name / file).read_bytes() for name in ("one", "two", "far")}) == 1


def test_losing_a_worker_changes_nothing(client, study, tmp_path):
    class DiesOnce(distributed.WorkerPlugin):
        def transition(self, key, start, finish, **_):
            if finish == "memory" and key.startswith("_call") and not (tmp_path / "died").exists():
                (tmp_path / "died").touch()
                os.kill(os.getpid(), signal.SIGKILL)

    arguments, expected = study
    client.register_plugin(DiesOnce())
    assert main([*arguments, "--out", str(tmp_path / "study"), "--scheduler", client.scheduler.address]) == 0
    assert (tmp_path / "died").exists()
    assert (tmp_path / "study" / "screen.tsv").read_bytes() == expected


def test_a_workers_error_is_the_users_error(client):
    def refuse(block):
        raise bm.InputError(f"block {block} is bad")

    with on_cluster(client), pytest.raises(bm.InputError, match="block 0 is bad"):
        list(spread(refuse, [0], threads=None))


def test_a_malformed_address_gets_one_message(study, tmp_path, capsys):
    assert main([*study[0], "--out", str(tmp_path), "--scheduler", "nonsense://127.0.0.1:1"]) == 2
    assert "No Dask scheduler answers" in capsys.readouterr().err


def test_a_killed_run_resumes_from_its_finished_blocks(study, tmp_path, monkeypatch):
    arguments, expected = study
    arguments = [*arguments, "--out", str(tmp_path)]
    stalling = (
        "import sys, time; from bayesmclr.runtime import checkpoints; from bayesmclr.cli import main\n"
        "checkpoints.SECONDS_BETWEEN_SAVES, add = 0, checkpoints._Journal.add\n"
        "checkpoints._Journal.add = lambda j, at, x: add(j, at, x) if at < 3 else time.sleep(600)\n"
        "main(sys.argv[1:])"
    )
    with subprocess.Popen([sys.executable, "-c", stalling, *arguments]) as process:
        while process.poll() is None and not any(tmp_path.glob(".bayesmclr/*/blocks-2.npz")):
            time.sleep(0.05)
        process.kill()
    assert not (tmp_path / "screen.tsv").exists()
    redone = []

    def counting(work, blocks, **options):
        redone.extend(blocks)
        return spread(work, blocks, **options)

    monkeypatch.setattr("bayesmclr.runtime.checkpoints.spread", counting)
    assert main(arguments) == 0
    assert len(redone) == 8 - 3
    assert (tmp_path / "screen.tsv").read_bytes() == expected
    assert not any(tmp_path.glob(".bayesmclr/unfinished-*"))
