"""Some of a database's sequences as a database of their own: a BLAST alias, or FASTA."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from papar_blast.formats import fasta_text, letters
from papar_blast.formats.blastdb import AMINO_ACIDS
from papar_blast.formats.ncbi import ber, index, masks, nucleotides
from papar_blast.formats.ncbi.aliases import WHOLE_DATABASE
from papar_blast.formats.ncbi.deflines import Deflines
from papar_blast.formats.sequences import Sequences
from papar_blast.searching.database import Volume
from papar_blast.searching.programs.blast import quoted
from papar_flows.api import Array, InputError, Payload

Subset = Sequence[tuple[Volume, Array]]
"""Volumes in order, each with a flag for each of its stored sequences."""

_BYTES_AT_ONCE = 16 << 20
_CONTROL_A = 1


def write_alias(subset: Subset, stem: Path, settings: Mapping[str, int]) -> None:
    """Its ordinals count every sequence that the volumes store."""
    kind, members = subset[0][0].kind, []
    for volume, flags in subset:
        if flags.all():
            members.append(volume.stem)
            continue
        members.append(member := Path(f"{stem}-{volume.number}"))
        mask = Path(f"{member}.{masks.EXTENSION}")
        shown = flags if flags.any() else flags[:1]
        mask.write_bytes(masks.encode(np.packbits(shown), len(shown)))
        write_list(member, kind, [volume.stem], {"OIDLIST": mask.name})
    write_list(stem, kind, members, {"TITLE": WHOLE_DATABASE, **settings})


def write_list(
    stem: Path, kind: str, members: Sequence[Path], settings: Mapping[str, object]
) -> None:
    """An alias of whole databases. ``kind`` is the first letter of its extension."""
    lines = {"DBLIST": " ".join(map(quoted, members)), **settings}
    text = "".join(f"{key} {value}\n" for key, value in lines.items())
    Path(f"{stem}.{kind}al").write_bytes(os.fsencode(text))


def write_fasta(subset: Subset, path: Path, is_numbered: bool) -> None:
    """With the sequences' headers, or with their positions in the file."""
    written = 0
    with path.open("wb") as file:
        for volume, flags in subset:
            for ordinals in _runs(volume, flags):
                titles = (
                    _numerals(written, len(ordinals)) if is_numbered else _titles(volume, ordinals)
                )
                file.write(
                    fasta_text.format_records(Sequences(titles, _residues(volume, ordinals))).data
                )
                written += len(ordinals)


def has_several_headers(subset: Subset) -> bool:
    """Whether one of the sequences has, as in nr."""
    runs = ((volume, ordinals) for volume, flags in subset for ordinals in _runs(volume, flags))
    return any(_CONTROL_A in letters.joined(_titles(*run)) for run in runs)


def scanned_lengths(volume: Volume, ordinals: Array) -> Array:
    """As BLAST adds them up under a filter. For the bases in a last byte, it goes by the ordinal."""
    tables = _offsets(volume)
    starts = tables[1, ordinals].astype(np.int64)
    if volume.kind == "p":
        return np.asarray(tables[1, ordinals + 1] - starts - 1)
    return np.asarray(4 * (tables[2, ordinals] - starts - 1) + (ordinals & 3))


def _offsets(volume: Volume) -> Array:
    file = volume.file("in")
    try:
        return index.Header.read(file).offsets(np.memmap(file, mode="r"))
    except ValueError:
        raise InputError(f"{file}: the index is truncated") from None


def _runs(volume: Volume, flags: Array) -> Iterator[Array]:
    if len(ordinals := np.flatnonzero(flags)):
        sizes = np.diff(_offsets(volume)[:2].astype(np.int64)).sum(axis=0)[ordinals]
        yield from np.split(
            ordinals, np.flatnonzero(np.diff(np.cumsum(sizes) // _BYTES_AT_ONCE)) + 1
        )


def _stored(volume: Volume, ending: str, ordinals: Array) -> Payload:
    table, file = _offsets(volume)[("hr", "sq").index(ending)], volume.file(ending)
    starts = table[ordinals].astype(np.int64)
    sizes = table[ordinals + 1] - starts
    if (sizes <= 0).any() or (starts + sizes).max() > file.stat().st_size:
        raise InputError(f"{file}: it is truncated, or its index is damaged")
    return Payload(np.asarray(np.memmap(file, mode="c")), starts, sizes).gathered()


def _titles(volume: Volume, ordinals: Array) -> Payload:
    try:
        return Deflines(_stored(volume, "hr", ordinals)).titles()
    except ber.DamagedError as error:
        cause = f"sequence {ordinals[error.record]}: this header is damaged"
        raise InputError(f"{volume.file('hr')}: {cause}") from None


def _numerals(first: int, count: int) -> Payload:
    texts = np.arange(first, first + count).astype("S")
    return Payload(
        texts.view(np.uint8), texts.itemsize * np.arange(count), np.strings.str_len(texts)
    )


def _residues(volume: Volume, ordinals: Array) -> Payload:
    stored = _stored(volume, "sq", ordinals)
    if volume.kind == "p":
        codes, alphabet = replace(stored, sizes=stored.sizes - 1), AMINO_ACIDS
    else:
        whole_bytes = scanned_lengths(volume, ordinals) // 4
        lengths = 4 * whole_bytes + (stored.data[stored.starts + whole_bytes] & 3)
        codes, alphabet = nucleotides.unpack(stored, lengths), nucleotides.ALPHABET
    try:
        return letters.translate(codes, letters.decoding(alphabet))
    except letters.UntranslatableError as error:
        cause = f"sequence {ordinals[error.record]}: {error.byte} is no residue's code"
        raise InputError(f"{volume.file('sq')}: {cause}") from None
