import numpy as np
import pandas as pd
import pytest

import bayesmclr as bm
from bayesmclr.cli import main

SMALL = "--trios 20 --cases 10 --controls 60 --variants 400"


def simulate(out, options):
    return main(["simulate", "--out", str(out), *options.split()])


def test_the_command_writes_what_the_verb_gives(tmp_path):
    assert simulate(tmp_path, f"{SMALL} --effects=-0.5,1 --missing-rate 0.1 --seed 4") == 0
    expected = bm.simulate(
        trios=20, cases=10, controls=60, variants=400, effects=[-0.5, 1], missing_rate=0.1, seed=4
    )
    written, everything = bm.read(tmp_path / "simulated"), np.arange(400)
    assert (written.genotypes.calls(everything) == expected.cohort.genotypes.calls(everything)).all()


def test_a_population_is_given_a_disease_and_sampled(tmp_path):
    options = "--people 900 --variants 50 --prevalence 0.2 --effects snp9=0.3 --cases 40 --controls 100"
    assert simulate(tmp_path, f"{options} --control-shares 1,1,8 --error-rate 0.01") == 0
    people = pd.read_table(tmp_path / "simulated.people.tsv")
    assert people.loc[people["status"] == 0, "population"].value_counts().to_dict() == {1: 10, 2: 10, 3: 80}
    assert pd.read_table(tmp_path / "simulated.truth.tsv")["beta"][8] == 0.3


def test_a_trait_is_written_in_the_fam_file(tmp_path):
    assert simulate(tmp_path, "--sibships 10 --cousin-pairs 5 --variants 50 --heritability 0.5") == 0
    traits = pd.read_table(tmp_path / "simulated.people.tsv")["trait"].dropna()
    np.testing.assert_allclose(bm.read(tmp_path / "simulated").samples["trait"], traits, atol=1e-8)


def test_its_own_files_are_replaced_and_the_folder_can_hold_the_analysis(tmp_path):
    assert simulate(tmp_path, f"{SMALL} --seed 1") == 0
    assert main(["qc", str(tmp_path / "simulated"), "--out", str(tmp_path), "--no-qc"]) == 0
    before = (tmp_path / "simulated.bed").read_bytes()
    assert simulate(tmp_path, f"{SMALL} --seed 2") == 0
    assert (tmp_path / "simulated.bed").read_bytes() != before


def test_other_files_and_inputs_are_never_replaced(tmp_path, capsys):
    (tmp_path / "simulated.fam").write_text("mine")
    assert simulate(tmp_path, SMALL) == 2
    assert "did not write it" in capsys.readouterr().err
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("simulated.fam", "mine")]
    assert simulate(tmp_path / "a", SMALL) == 0
    assert simulate(tmp_path / "a", f"--pedigree {tmp_path}/a/simulated.fam") == 2
    assert "is an input" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--heritability 0.5", "--heritability has no meaning without --people"),
        ("--people 10 --trios 5", "--trios has no meaning in a population"),
        ("--people 10 --control-shares 1,2,3", "not sampled"),
        ("--effects big", "--effects"),
        ("--frequencies 0.2", "frequencies is"),
        ("--pedigree absent.fam", "absent.fam"),
        ("--haplotypes absent.vcf", "absent.vcf"),
    ],
)
def test_bad_options_give_one_message_and_no_folder(tmp_path, capsys, options, message):
    assert simulate(tmp_path / "out", options) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
