import gzip

import pytest

from bayesmclr import InputError
from bayesmclr.annotation.genes import Genes

FILES = {
    "genes.bed": "track name=x\nchr6\t100\t200\tA;1\t0\t+\r\nchr6\t500\t900\tB\t0\t-\nchrX\t0\t9\tC\n",
    "gencode.v1.gtf.gz": '##x\nchr6\t.\tgene\t101\t200\t.\t+\t.\tgene_id "1"; gene_name "A;1";\n'
    'chr6\t.\texon\t101\t150\t.\t+\t.\tgene_id "1"; gene_name "A;1";\n'
    'chr6\t.\tgene\t501\t900\t.\t-\t.\tgene_id "B";\nchrX\t.\tgene\t1\t9\t.\t+\t.\tgene_id "C";\n',
    "exons.gtf": '6\t.\texon\t101\t120\t.\t+\t.\tgene_id "A;1";\n'
    '6\t.\texon\t180\t200\t.\t+\t.\tgene_id "A;1";\n'
    '6\t.\texon\t501\t900\t.\t-\t.\tgene_id "B";\n23\t.\texon\t1\t9\t.\t+\t.\tgene_id "C";\n',
    "refseq.GFF3": "NC_000006.12\t.\tregion\t1\t999\t.\t+\t.\tID=r;Name=6\n"
    "NC_000006.12\t.\tgene\t101\t200\t.\t+\t.\tID=gene-1;Name=A%3B1\n"
    "NC_000006.12\t.\tpseudogene\t501\t900\t.\t-\t.\tID=gene-2;Name=B\n"
    "NC_000023.11\t.\tgene\t1\t9\t.\t+\t.\tID=C\n##FASTA\n>x\nACGT\n",
}


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_genes(tmp_path, name):
    text = FILES[name].encode()
    (tmp_path / name).write_bytes(gzip.compress(text) if name.endswith(".gz") else text)
    genes = Genes.read(tmp_path / name, ["6"])
    assert genes.nearest("6", 100, 3) == [("A;1", 1), ("B", 401)]
    assert [genes.nearest("6", at, 1) for at in (101, 160, 200, 400)] == [[("A;1", 0)]] * 3 + [[("B", 101)]]
    assert genes.nearest("XY", 10, 1) == [("C", 1)] and genes.nearest("7", 10, 1) == []
    assert genes.within("6", 900, 2000)[["name", "strand"]].to_numpy().tolist() == [["B", "-"]]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("genes.txt", "", "must be in a .gtf"),
        ("genes.bed", "chr1\tstart\tend\n", "not a BED file"),
        ("genes.gtf", "chr1 gene 1 2\n", "not a GTF file"),
        ("genes.bed", "", "has 0 genes"),
        ("genes.bed", "scaffold\t1\t2\tA\n", "none is on a chromosome"),
    ],
)
def test_bad_files_are_refused(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        Genes.read(tmp_path / name, ["6"])
