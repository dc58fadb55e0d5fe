"""The real BLAST+, as the judge."""

import random
import re
import subprocess
from pathlib import Path

import reference


def run(*words, status=0):
    done = subprocess.run([*map(str, words)], capture_output=True, text=True)
    assert status is None or done.returncode == status, done.stderr
    return done.stdout


def make(fasta, name, dbtype="prot", *options):
    command = ["makeblastdb", "-out", name, "-title", "t", "-dbtype", dbtype, *map(str, options)]
    subprocess.run(command, input=fasta, capture_output=True, check=True)


def dump(database, form="%t|%s"):
    return sorted(run("blastdbcmd", "-db", database, "-entry", "all", "-outfmt", form).splitlines())


def hits(program, database, query, *options):
    return run(program, "-db", database, "-query", query, "-outfmt", 6, *options).splitlines()


def shard_hits(program, output, query, *options):
    aliases = sorted(Path(output).glob("part-?????.?al"))
    return sorted(
        line for alias in aliases for line in hits(program, alias.with_suffix(""), query, *options)
    )


def complaints(database):
    report = run("blastdbcheck", "-db", database, "-full", "-verbosity", 3, status=None)
    assert "Result=" in report
    # Without NCBI's taxonomy files, it has a complaint about every database.
    return set(re.findall(r"\[(?:ERROR|WARNING)\] (.*)|Error: .* - (.*)", report))


def volume_file(extension, output="out"):
    """A file of an output's only volume, whose name depends on its content."""
    (path,) = Path(output).glob(f"part-00000.00-*.{extension}")
    return path


def families(seed, count, letters="ACDEFGHIKLMNPQRSTVWY", length=120, prefix="s"):
    """Records whose sequences are mutants of a few ancestors, so that they find each other."""
    ancestors = ["".join(random.Random(n).choices(letters, k=length)) for n in range(8)]
    draw, records = random.Random(seed), []
    for i in range(count):
        stretch = draw.choice(ancestors)[draw.randrange(length // 3) :]
        mutant = "".join(c if draw.random() > 0.04 else draw.choice(letters) for c in stretch)
        records.append(f">{prefix}{seed}_{i} member {i}\n{mutant}\n".encode())
    return records


def contents(records):
    """What ``dump`` shows of records without parsed ids."""
    pairs = (
        record[1:].decode().partition("\n") for record in reference.fasta_records(b"".join(records))
    )
    return sorted(f"{title}|{''.join(lines.split())}" for title, _, lines in pairs)
