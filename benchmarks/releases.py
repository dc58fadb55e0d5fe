"""Weekly releases of a protein database with RefSeq's, GenBank's and UniProt's ids, and taxids."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from papar_flows.api import Payload, columns

NEW, RETITLED, WITHDRAWN = 0.01, 0.005, 0.001

_LETTERS = np.frombuffer(b"ACDEFGHIKLMNPQRSTVWY", np.uint8)
_SPECIES = 5000
_BATCH = 200_000
_LONGEST = 30_000
# Coprime to the number of accessions, so that each serial number has its own, and in no order.
_STRIDE, _ACCESSIONS = 61_803_399, 10**8


class Releases:
    """Each sequence is a serial number and the revision of its title."""

    def __init__(self, count):
        self._random = np.random.default_rng(0)
        self._residues = _LETTERS.take(self._random.integers(0, 20, 1 << 26, np.uint8))
        self._taxids = self._random.choice(3_000_000, _SPECIES, replace=False) + 2
        self._rows, self._issued = np.empty((0, 5), np.int64), 0
        self._add(count)

    def next_week(self, withdrawn=WITHDRAWN):
        count = len(self._rows)
        changed = self._random.choice(count, int(count * (RETITLED + withdrawn)), replace=False)
        self._rows[changed, 1] += 1
        self._rows = np.delete(self._rows, changed[: int(count * withdrawn)], axis=0)
        self._add(int(count * NEW))

    def write(self, fasta, taxid_map):
        with fasta.open("wb") as sequences, taxid_map.open("wb") as taxids:
            for at in range(0, len(self._rows), _BATCH):
                serials, revisions, species, starts, lengths = self._rows[at : at + _BATCH].T.copy()
                accession, id = _ids(serials)
                taxid = _text(self._taxids[species])
                title = (" hypothetical protein, revision ", _text(revisions), " [Organism ", taxid)
                residues = Payload(self._residues, starts, lengths).text().cast(pa.string())
                sequences.write(_bytes(_join(">", id, *title, "]\n", residues, "\n")))
                taxids.write(_bytes(_join(accession, " ", taxid, "\n")))

    def _add(self, count):
        random = self._random
        rows = [
            self._issued + np.arange(count),
            np.zeros(count, np.int64),
            random.zipf(1.2, count) % _SPECIES,
            random.integers(0, len(self._residues) - 2 * _LONGEST, count),
            np.clip(random.lognormal(np.log(160), 0.73, count), 10, _LONGEST).astype(np.int64),
        ]
        self._rows = np.concatenate([self._rows, np.column_stack(rows)])
        self._issued += count


def _ids(serials):
    """The accessions, and the ids as a FASTA file has them."""
    numbers, kinds = serials * _STRIDE % _ACCESSIONS, serials % 10
    refseq = _join("WP_", _text(numbers, 9), ".1")
    prefixes = pa.array([f"M{letter}D" for letter in "ABCDEFGHIJ"]).take(numbers // 10**7)
    genbank = _join(prefixes, _text(numbers % 10**7, 7), ".1")
    letters = pa.array(list("ABCDEFGHIJ"))
    uniprot = _join(
        "A", _text(numbers // 10**7), letters.take(numbers // 10**6 % 10),
        _text(numbers // 10**3 % 1000, 3), "A", _text(numbers % 1000, 3),
    )  # fmt: skip
    accession = pc.if_else(kinds < 5, refseq, pc.if_else(kinds < 7, genbank, uniprot))
    return accession, pc.if_else(kinds < 7, accession, _join("tr|", uniprot, "|", uniprot, "_ORG"))


def _text(numbers, width=0):
    return pc.utf8_lpad(pa.array(numbers).cast(pa.string()), width, "0")


def _join(*parts):
    return pc.binary_join_element_wise(*parts, "")


def _bytes(texts):
    offsets, data = columns.text_buffers(texts.cast(pa.large_binary()))
    return data[: offsets[-1]]
