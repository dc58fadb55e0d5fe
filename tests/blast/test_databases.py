import gzip
import os
import re
from pathlib import Path

import lmdb
import numpy as np
import pytest

import blastplus
import reference
import samples
from papar_blast import BlastDb
from papar_flows import ConfigError, InputError
from support import manifest, operator, papar, parts, run_here, workflow, write
from variants import slow

PROTEINS = b"".join(blastplus.families(1, 400))
IDS = [
    *("sp|P12345|AB_HUMAN", "XP_000001.2", "myLocal x\x01WP_12345678.1", "gi|123|gb|AAA12345.1|"),
    *(
        "gnl|mydb|Tag1",
        "gnl|db|77",
        "pdb|1ABC|A",
        "pdb|2XYZ|AA",
        "pdb|3XYZ|",
        "tr|A0A1|A0A1_X",
        "12345",
    ),
    *("pat|US|5000|7", "pir||A123", "prf||0806162C", "bbs|55"),
]
PARSED = (
    b"".join(f">{id} title\nMKVLEWHHQ{'A' * i}\n".encode() for i, id in enumerate(IDS)) + PROTEINS
)


def shards(source, output="out", **settings):
    return run_here("blast_partition", source, output, **{"num_partitions": 3, **settings})


def files(folder):
    return {
        path.name: path.read_bytes()
        for path in Path(folder).iterdir()
        if path.name != "manifest.json"
    }


@pytest.mark.slow
@pytest.mark.usefixtures("blast")
def test_real_proteins_give_the_whole_databases_hits(data):
    fasta = (data / "mublastp/uniprot2k.fasta").read_bytes()
    queries = reference.fasta_records(
        gzip.decompress((data / "protein/queries500.fasta.gz").read_bytes())
    )
    write("q.fa", b"".join(queries[:15]))
    blastplus.make(fasta, "whole")
    papar(
        "run",
        "blast_partition",
        write("in.fa", fasta),
        "out",
        "--num-partitions",
        4,
        "--ranks",
        3,
        "--direct",
        "--output-format",
        "blastdb",
    )
    expected = sorted(blastplus.hits("blastp", "whole", "q.fa"))
    assert len(expected) > 100
    assert blastplus.shard_hits("blastp", "out", "q.fa") == expected
    assert sorted(blastplus.hits("blastp", "out/all", "q.fa")) == expected
    assert re.fullmatch(r"out: whole; \d+ files, 2,000 records\n", papar("verify", "out").stdout)


@pytest.mark.usefixtures("blast")
@pytest.mark.parametrize("dbtype", ["prot", *slow("nucl")])
def test_one_volume_from_fasta_has_makeblastdbs_own_bytes(dbtype):
    letters = "ACDEFGHIKLMNPQRSTVWYBZXUOJ*" if dbtype == "prot" else "ACGT"
    odd = f">tab\tand é\x01more {'x' * 300} \r\n{letters.lower()}\r\n>empty\n>last\n{letters}\n".encode()
    fasta = samples.fasta(1, 40_000, letters=letters, lengths=[*range(4, 14)] * 4000) + odd
    blastplus.make(fasta, "whole", dbtype)
    done = run_here("blast_block", write("in.fa", fasta), num_partitions=1, output_format="blastdb")
    for ending in ("hr", "sq"):
        assert (
            blastplus.volume_file(dbtype[0] + ending).read_bytes()
            == Path(f"whole.{dbtype[0]}{ending}").read_bytes()
        )
    assert done["warnings"][0].endswith("left out: 1")


@pytest.mark.usefixtures("blast")
@pytest.mark.parametrize("source", ["fasta", *slow(4, 5)])
@pytest.mark.parametrize("program", ["blastp", "blastn", *slow("blastx")])
def test_shards_of_many_volumes_give_the_whole_databases_hits(source, program):
    dna = blastplus.families(2, 200, "ACGT", 400)
    triplets = "GCT TGT GAT GAA TTT GGT CAT ATT AAA CTG ATG AAT CCT CAA CGT TCT ACT GTT TGG TAT"
    codons = dict(zip(b"ACDEFGHIKLMNPQRSTVWY", triplets.split(), strict=True))
    queries = blastplus.families(3, 4, *(("ACGT", 400) if program == "blastn" else ()))
    if program == "blastx":
        queries = [
            b">q\n" + "".join(map(codons.get, q.split()[-1])).encode() + b"\n" for q in queries
        ]
    fasta, dbtype = (b"".join(dna), "nucl") if program == "blastn" else (PROTEINS, "prot")
    blastplus.make(
        fasta, "whole", dbtype, "-max_file_sz", "10KB", "-blastdb_version", 4 if source == 4 else 5
    )
    write("q.fa", b"".join(queries))
    shards(
        write("in.fa", fasta) if source == "fasta" else "whole",
        output_format="blastdb:volumeBytes=9000",
    )
    assert len(manifest()["partitions"][0]["volumes"]) > 1
    expected = sorted(blastplus.hits(program, "whole", "q.fa"))
    assert len(expected) > 50
    assert blastplus.shard_hits(program, "out", "q.fa") == expected
    for name in ("all", "part-00001"):
        assert blastplus.complaints(f"out/{name}") <= blastplus.complaints("whole")


@pytest.mark.usefixtures("blast")
@pytest.mark.parametrize("version", [*slow(4), 5])
def test_parsed_ids_and_taxids_survive(version):
    taxids = write(
        "map", "P12345 9606\nXP_000001.2 10090\ns1_7 9606\ns1_8 9606\nWP_12345678.1 562\n"
    )
    blastplus.make(
        PARSED,
        "whole",
        "prot",
        "-parse_seqids",
        "-taxid_map",
        taxids,
        "-blastdb_version",
        version,
        "-max_file_sz",
        "20KB",
    )
    shards("whole", output_format="blastdb:volumeBytes=25000")
    form = "%a %g %i %T %t %s"
    assert blastplus.dump("out/all", form) == blastplus.dump("whole", form)
    for entry in (
        "P12345",
        "XP_000001",
        "WP_12345678.1",
        "myLocal",
        "123",
        "gnl|mydb|Tag1",
        "1ABC_A",
        "s1_399",
    ):
        listed = [
            blastplus.run("blastdbcmd", "-db", db, "-entry", entry) for db in ("whole", "out/all")
        ]
        assert listed[0] == listed[1]
    write("q.fa", b"".join(blastplus.families(3, 4)))
    assert blastplus.shard_hits("blastp", "out", "q.fa") == sorted(
        blastplus.hits("blastp", "whole", "q.fa")
    )
    for name in ("all", "part-00001"):
        assert blastplus.complaints(f"out/{name}") <= blastplus.complaints("whole")
    if version == 5:
        human = blastplus.run("blastdbcmd", "-db", "out/all", "-taxids", 9606, "-outfmt", "%a")
        assert sorted(human.split()) == ["P12345", "s1_7", "s1_8"]


@pytest.mark.usefixtures("blast")
@pytest.mark.parametrize("version", [4, 5])
def test_the_lookup_files_are_makeblastdbs_own(version):
    taxids = write("map", "P12345 9606\nmyLocal 7\nWP_12345678.1 562\n")
    blastplus.make(
        PARSED, "whole", "prot", "-parse_seqids", "-taxid_map", taxids, "-blastdb_version", version
    )
    run_here("blast_block", "whole", num_partitions=1)
    for ending in ["phr", "psq", "pog", "pnd", "pni"] + (
        ["psd", "psi"] if version == 4 else ["pos", "pto"]
    ):
        assert blastplus.volume_file(ending).read_bytes() == Path(f"whole.{ending}").read_bytes(), (
            ending
        )

    def table(path):
        with lmdb.open(path, subdir=False, readonly=True, lock=False, max_dbs=4) as file:
            names = file.open_db(b"acc2oid", create=False)
            with file.begin(names) as transaction:
                return list(transaction.cursor())

    assert version == 4 or table(str(blastplus.volume_file("pdb"))) == table("whole.pdb")


@pytest.mark.usefixtures("blast")
def test_ambiguous_bases_survive_both_ways():
    fasta = (
        b">a\nACGT"
        + b"N" * 9000
        + b"RYKMSWBDHVacgu\n>b\nN\n"
        + samples.fasta(1, 50, 99, "ACGTACGTNR")
    )
    blastplus.make(fasta, "whole", "nucl")
    shards(write("in.fa", fasta), "ours", output_format="blastdb:nucl")
    shards("whole", "copied")
    assert blastplus.dump("ours/all") == blastplus.dump("copied/all") == blastplus.dump("whole")
    for source in ("ours", "whole"):
        shards(source, output_format="fasta", force=True)
        assert blastplus.contents(parts()) == blastplus.dump("whole")


@pytest.mark.usefixtures("blast")
def test_fasta_from_parsed_ids_has_blastdbcmds_headers():
    blastplus.make(PARSED, "whole", "prot", "-parse_seqids")
    run_here("blast_block", "whole", num_partitions=1, output_format="fasta")
    theirs = blastplus.run("blastdbcmd", "-db", "whole", "-entry", "all")
    assert parts()[0].decode() == theirs.replace(" >ref|WP_12345678.1|", "\x01WP_12345678.1")


@pytest.mark.slow
@pytest.mark.usefixtures("blast")
def test_the_bytes_depend_on_neither_ranks_nor_memory():
    blastplus.make(PARSED, "whole", "prot", "-parse_seqids", "-max_file_sz", "20KB")
    shards("whole", "one", output_format="blastdb:volumeBytes=25000")
    words = [
        "--num-partitions",
        3,
        "--ranks",
        2,
        "--memory",
        "200K",
        "--output-format",
        "blastdb:volumeBytes=25000",
    ]
    papar(
        "run",
        "blast_partition",
        "whole",
        "out",
        *words,
        "--direct",
        env={"PAPAR_PAYLOAD": "stream"},
    )
    assert files("out") == files("one")


@pytest.mark.usefixtures("blast")
def test_an_empty_shard_is_a_database_too():
    shards(
        write("in.fa", PROTEINS[:300].rpartition(b">")[0]),
        num_partitions=4,
        output_format="blastdb",
    )
    assert blastplus.hits("blastp", "out/part-00003", "in.fa") == []
    assert shards("out", "again")["records"] == manifest()["records"]


@pytest.mark.usefixtures("blast")
@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda: os.truncate("db.01.psq", 99), "db.01.psq: it has 99 bytes.*truncated"),
        (lambda: os.truncate("db.01.pin", 30), "db.01.pin: .*truncated"),
        (lambda: os.truncate("db.00.pin", 200), "db.00.pin: .*truncated"),
        (lambda: os.remove("db.01.phr"), "db.01.phr: No such file"),
        (lambda: os.remove("db.01.pin"), "db.01.pin: No such file"),
        (
            lambda: write("db.01.phr", Path("db.00.phr").read_bytes() + b"\0"),
            "db.01.phr: .* calls for",
        ),
        (
            lambda: write("db.00.phr", b"0" * os.path.getsize("db.00.phr")),
            "db.00.phr: byte .*header is damaged",
        ),
        (
            lambda: write("db.pal", "DBLIST db.00\nGILIST x.gil\n"),
            "db.pal:2: GILIST selects a subset",
        ),
    ],
)
def test_a_damaged_database_is_named(damage, message):
    blastplus.make(PROTEINS, "db", "prot", "-max_file_sz", "20KB")
    damage()
    with pytest.raises(InputError, match=message):
        shards("db")
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("format", "letter"), [("mublastp", "?"), ("blastdb:nucl", "E"), ("mublastp", "J")]
)
def test_a_letter_that_cannot_be_encoded_is_named(format, letter):
    first = "ACGT" if "nucl" in format else "MKWL"
    with pytest.raises(
        InputError,
        match=rf'^in.fa:3: the letter "\{letter}" in "bad one" cannot'.replace("\\E", "E").replace(
            "\\J", "J"
        ),
    ):
        shards(write("in.fa", f">a\n{first}\n>bad one\nAC{letter}\n"), output_format=format)


def test_a_database_cannot_be_compressed():
    with pytest.raises(ConfigError, match="could not be read compressed"):
        shards(write("in.fa", PROTEINS), output_format="blastdb", compress="gzip")


@pytest.mark.slow
@pytest.mark.parametrize("source", ["uniprot2k.fasta", "uniprot2k.fasta.data"])
def test_one_mublastp_partition_is_mublastps_own(data, source):
    theirs = data / "mublastp"
    for name, expected, endings in (
        ("blast_block", "uniprot2k.fasta", 3),
        ("blast_partition", "sorted", 2),
    ):
        papar(
            "run",
            name,
            theirs / source,
            name,
            "--num-partitions",
            1,
            "--output-format",
            "mublastp",
            "--ranks",
            2,
            "--direct",
        )
        for ending in ("data", "sequences", "descriptions")[:endings]:
            assert (
                Path(name, f"part-00000.{ending}").read_bytes()
                == (theirs / f"{expected}.{ending}").read_bytes()
            )


def test_mublastp_volumes_are_read_back_and_checked():
    run_here(
        "blast_block",
        write("in.fa", PROTEINS),
        "mu",
        num_partitions=2,
        output_format="mublastp:volumeBytes=5000",
    )
    assert Path("mu/part-00000.sequences2").stat().st_size <= 5001
    run_here("blast_block", "mu", num_partitions=1, output_format="fasta")
    assert blastplus.contents(parts()) == blastplus.contents([PROTEINS])
    os.truncate("mu/part-00001.sequences1", 1000)
    with pytest.raises(InputError, match=r"part-00001.sequences\d: .* truncated"):
        shards("mu/part-00001", "other")


@pytest.mark.parametrize("memory", ["1G", "8K"])
def test_repoint_makes_each_partitions_index_its_own(memory):
    index = np.random.default_rng(1).integers(1, 500, (3000, 4)).astype("<i4")
    flow = workflow(
        operator("d", "Distribute", policy="cyclic", more='<addon operator="repoint"/>'),
        format="blast_db",
    )
    run_here(flow, write("in.idx", b"h" * 32 + index.tobytes()), num_partitions=7, memory=memory)
    for number, part in enumerate(parts()):
        expected = index[number::7].copy()
        expected[:, ::2] = np.cumsum(expected[:, 1::2], axis=0) - expected[:, 1::2]
        assert part == b"h" * 32 + expected.tobytes()


class OwnVolumes(BlastDb):
    def write_volume(self, partition, stem, batches):
        partition.create(f"{stem}note").write(b"mine")
        super().write_volume(partition, stem, batches)


class OwnPartitions(BlastDb):
    def write(self, partition):
        batches = list(partition.batches())
        self.write_volume(partition, "00.", iter(batches))
        weight = sum(int(batch["seq_size"].sum()) for batch in batches)
        volume = {"name": f"{partition.name}.00", "records": partition.count, "weight": weight}
        partition.notes["volumes"] = [volume]


@pytest.mark.usefixtures("blast")
@pytest.mark.parametrize("name", ["OwnVolumes", "OwnPartitions"])
def test_a_subclass_may_write_volumes_itself(name):
    prog = f'<prog id="own" type="input_format" name="x"><import package="{__name__}" class="{name}"/></prog>'
    shards(write("in.fa", PROTEINS), output_format="own", plugins=[write("own.xml", prog)])
    assert blastplus.dump("out/all") == blastplus.contents([PROTEINS])
    assert Path("out/part-00000.00.note").exists() == (name == "OwnVolumes")
