"""A database that changes from week to week as NCBI's do, with makeblastdb's build of each week."""

import os
import random
from pathlib import Path

import blastplus

TAXIDS = (9606, 10090, 562, 7227)
_KINDS = {"prot": ("ACDEFGHIKLMNPQRSTVWY", 120, "WP_"), "nucl": ("ACGT" * 30 + "NRY", 300, "NM_")}


class Churn:
    """``entries`` has each accession's title, residues and taxid."""

    def __init__(self, dbtype="prot", count=1000, seed=0):
        self.dbtype, self.entries, self.issued = dbtype, {}, 0
        self._draw = random.Random(seed)
        self.add(count)

    def add(self, count):
        letters, length, prefix = _KINDS[self.dbtype]
        for record in blastplus.families(self.issued, count, letters, length):
            title, residues = record.decode()[1:].splitlines()
            self.issued += 1
            taxid = self._draw.choice(TAXIDS)
            self.entries[f"{prefix}{self.issued:09d}.1"] = title, residues, taxid

    def week(self, new=0.01, edited=0.005, withdrawn=0.001):
        """Returns the accessions that were edited, and those that were withdrawn."""
        new, edited, withdrawn = (round(len(self.entries) * x) for x in (new, edited, withdrawn))
        chosen = self._draw.sample(sorted(self.entries), edited + withdrawn)
        for accession in chosen[:edited]:
            title, residues, taxid = self.entries[accession]
            self.entries[accession] = self._draw.choice(
                [
                    (f"{title} revised", residues, taxid),
                    (title, residues + "A", taxid),
                    (title, residues, TAXIDS[TAXIDS.index(taxid) - 1]),
                ]
            )
        for accession in chosen[edited:]:
            del self.entries[accession]
        self.add(new)
        return chosen[:edited], chosen[edited:]

    def fasta(self):
        return "".join(f">{a} {t}\n{r}\n" for a, (t, r, _) in self.entries.items()).encode()

    def taxid_map(self):
        return "".join(f"{a} {taxid}\n" for a, (_, _, taxid) in self.entries.items())

    def queries(self):
        return b"".join(blastplus.families(-1, 2, *_KINDS[self.dbtype][:2], prefix="q"))

    def make(self, name="db"):
        """Build it in version 5, dated long ago so that it is at rest."""
        Path("taxids").write_text(self.taxid_map())
        blastplus.make(self.fasta(), name, self.dbtype, "-parse_seqids", "-taxid_map", "taxids")
        for file in Path(name).parent.glob(f"{Path(name).name}.*"):
            os.utime(file, (1e9, 1e9))
