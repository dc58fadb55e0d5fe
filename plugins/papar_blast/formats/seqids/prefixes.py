"""Which database a bare accession is from, by its letters and its number of digits.

An accession's *key* is a number that has its form, its first letters, and its number's thousands.
The form is how many digits and letters it has, and the place of its underscore.
"""

from functools import cache

import numpy as np

from papar_blast.formats.seqids.items import DBJ, EMB, GB, LOCAL, REF, SP, TPD, TPE, TPG
from papar_flows.api import Array

LETTER_BITS, KEPT_LETTERS, THOUSANDS_BITS, COUNT_BITS = 5, 6, 14, 4
PROTEIN, NUCLEOTIDE, IS_UNCERTAIN, SHAPE_BITS = 0x20, 0x40, 0x80, 0x1F
"""The bits of a class. An accession with neither of the first two may be of any molecule."""

_Rules = dict[int, str]
"""For each class: the first letters that have it. A hyphen spans all between."""

_ONE_LETTER: _Rules = {
    GB | NUCLEOTIDE: "B G H J-N R-U W",
    GB: "I",
    EMB | NUCLEOTIDE: "A F V X-Z",
    DBJ | NUCLEOTIDE: "C-E",
    SP | PROTEIN: "O-Q",
}
_TWO_LETTERS: _Rules = {
    GB | NUCLEOTIDE: "AA-HS JF-KZ MF-MZ OK-OT",
    DBJ | NUCLEOTIDE: "AB AG AK AP AT-AV BA BB BD BJ BP BS BW BY CI CJ DA-DM FS-GB HV-HZ LA-ME "
    "OF-OJ PA-PE",
    EMB | NUCLEOTIDE: "AJ AL-AN AX BX CQ-CU FB FM-FR GM GN HA-HI JA-JE LK-LT MP-MS OA-OE OU-OZ",
    TPG | NUCLEOTIDE: "BK BL GJ GK",
    TPE | NUCLEOTIDE: "BN",
    TPD | NUCLEOTIDE: "BR HT HU",
    LOCAL: "AO BO DO GI",
}
_THREE_LETTERS: _Rules = {
    GB | PROTEIN: "A E J K M-R T U",
    DBJ | PROTEIN: "B G L",
    EMB | PROTEIN: "C S V",
    TPG | PROTEIN: "D H",
    TPD | PROTEIN: "F I",
}
_FOUR_LETTERS: _Rules = {
    GB | NUCLEOTIDE: "A G J-N P-S V-X",
    DBJ | NUCLEOTIDE: "B I T",
    EMB | NUCLEOTIDE: "C F H O U",
    TPG | NUCLEOTIDE: "D",
    TPD | NUCLEOTIDE: "E Y Z",
}
_SIX_LETTERS: _Rules = {
    GB | NUCLEOTIDE: "A J",
    DBJ | NUCLEOTIDE: "B",
    EMB | NUCLEOTIDE: "C",
    TPG | NUCLEOTIDE: "D",
}
_REFSEQ_WGS: _Rules = {REF | NUCLEOTIDE: "NZ"}
_MIXED_PROJECTS = (
    "CAADS CAAGK CAAGR CAAHD CABPV CABUT CABVE CADEP CADEV CADFH-CADFU CADKU CAJJI CAJJJ CAJSF"
)

# The letters' pattern, the numbers of digits, and the rules. The later overrule the earlier.
_FORMS: list[tuple[str, tuple[int, ...], _Rules]] = [
    ("?", (5,), _ONE_LETTER),
    ("??", (6, 8, 10), _TWO_LETTERS),
    ("??", (6,), {GB: "AH AR DZ EA GC GP GV GX-GZ HJ-HL KH MI MM MO MV MX MY"}),
    ("???", (5, 7, 9, 11), _THREE_LETTERS),
    ("????", (8, 9, 10), _FOUR_LETTERS),
    ("????", (8,), {EMB | NUCLEOTIDE | IS_UNCERTAIN: "HBH HBR-HBT"}),
    ("?????", (7,), {DBJ | NUCLEOTIDE: "A"}),
    ("??????", (9, 10, 11), _SIX_LETTERS),
    ("??????", (9,), {EMB | NUCLEOTIDE | IS_UNCERTAIN: _MIXED_PROJECTS}),
    ("??_", (6, 7, 8, 9), {REF: "A-Z"}),
    ("??_", (6, 9), {REF | PROTEIN: "NP XP YP", REF | NUCLEOTIDE: "NM NW XM XR"}),
    ("??_", (6,), {REF | PROTEIN: "AP", REF | NUCLEOTIDE: "AC NC NG NR NS NT"}),
    ("??_", (8,), {REF | PROTEIN: "ZP"}),
    ("??_", (9,), {REF | PROTEIN: "WP", REF | NUCLEOTIDE: "WC WT", REF | IS_UNCERTAIN: "AT"}),
    ("??_?", (5,), _REFSEQ_WGS),
    ("??_??", (6,), _REFSEQ_WGS),
    ("??_????", (8, 9, 10), _REFSEQ_WGS),
    ("??_??????", (9, 10, 11), _REFSEQ_WGS),
    ("???_", (9,), {REF | IS_UNCERTAIN: "GP ZP"}),
    ("???_", (6,), {GB | IS_UNCERTAIN: "MAP"}),
]

# The thousands among which some accessions are of another database than their letters say,
# nearly all of them third-party annotations at EMBL. For each number of digits:
_MIXED = {
    5: "CAD:29,43-44,55-56,59,62,65-68,71,79-80,88-89,91-92,98 CAE:0,12,18,30,45,47-48,51-52,54,75,82 "
    "CAF:6,18,21,32 CAG:23,26,29-30,33-34 CAH:3,17-18,56,59,69,74,89 CAI:56,59,61,77-78,84-85,94,96,99 "
    "CAJ:0,9,13,27,29-31,33,38,40,43-44,51,55,57,70,75,77,80,84-85,97 CAK:26,32 CAN:88 CAO:3 "
    "CAL:7-8,10,36,41,48,59,63-64,69,90 CAM:6,12,31-33,91 CAP:39,45,49,64 CAQ:34,76 CAR:63,82,94-95,97 "
    "CAU:95 CAV:13 CAX:62-63 CBF:69-71,73-90 CBK:25 CBL:43,51,79-80 CBM:43 CBN:66,69 CBV:36 CBX:19,24 "
    "CBY:65-66,83 CBZ:41 CCB:84 CCC:21 CCD:22 CCE:69-71 CCH:35 CCP:37-38 CCQ:18 CDG:31-32,58,80,86 "
    "CDI:30-40,70 CDK:2-12 CDM:98 CDW:51 CEL:64-78 CEO:43 CRI:6 CRK:77 CTQ:86 CUQ:99 CUS:27,58 "
    "DAA:0,2,34 N:0,18,20 SAI:82 SAQ:69,71 SCC:98 SFW:93 SNU:76-78 SOR:70 VDK:10-11 VDM:91 VZP:20 VZQ:70",
    6: "FR:734,749,821-822,872,877 HE:580,583,613,804,963-964,967 HF:564,933 LK:0-20,937-939 "
    "HG:313-314,322-323,328-329,425-426,491-512,518-528,531-532,780-792,931,975,977-986 "
    "LM:378-383,608-611,644 LN:607-608,714,794,809,846-849,871-872,874,885,898,901 "
    "LR:130,594,760-761 LT:548,571,605,631,906,962-963,990",
    7: "CAA:9999 CAB:0 CAD:9653-9654",
}
_UNASSIGNED = ("N", 5, "1-17,19")


def packed(letters: str) -> int:
    """Upper-case letters and underscores as one number."""
    code = 0
    for letter in letters:
        code = code << LETTER_BITS | ord(letter) - ord("@")
    return code


def key(letters: str, digits: int, thousands: int = 0, pattern: str = "") -> int:
    """The key of accessions with these letters, which have the ``pattern``, and this many digits."""
    form = (digits << COUNT_BITS | len(letters)) << COUNT_BITS | pattern.find("_") + 1
    prefix = form << LETTER_BITS * KEPT_LETTERS | packed(letters[:KEPT_LETTERS])
    return (prefix << THOUSANDS_BITS) + thousands


def classes(keys: Array) -> Array:
    """The class of each key: a shape and the bits above it."""
    bounds, of_stretch = _table()
    found: Array = of_stretch[np.searchsorted(bounds, keys, "right") - 1]
    return found


def _thousands(letters: str, digits: int, listed: str) -> list[tuple[int, int]]:
    spans = (span.split("-") for span in listed.split(","))
    return [(key(letters, digits, int(s[0])), key(letters, digits, int(s[-1]) + 1)) for s in spans]


def _stretch(pattern: str, digits: int, span: str) -> tuple[int, int]:
    ends = span.split("-")
    first, last = ends[0].ljust(len(pattern), "A"), ends[-1].ljust(len(pattern), "_")
    return key(first, digits, 0, pattern), key(last, digits, 1 << THOUSANDS_BITS, pattern)


@cache
def _table() -> tuple[Array, Array]:
    """Where each stretch of keys begins, and its class."""
    rules = [
        (*_stretch(pattern, digits, span), kind)
        for pattern, each_digits, form in _FORMS
        for digits in each_digits
        for kind, spans in form.items()
        for span in spans.split()
    ]
    rules += [(*stretch, LOCAL) for stretch in _thousands(*_UNASSIGNED)]
    mixed = [
        stretch
        for digits, listed in _MIXED.items()
        for letters, spans in (entry.split(":") for entry in listed.split())
        for stretch in _thousands(letters, digits, spans)
    ]
    ends = np.array([rule[:2] for rule in rules] + mixed)
    bounds = np.array(sorted({-1, *ends.ravel().tolist()}))
    of_stretch = np.full(len(bounds), LOCAL)
    places = np.searchsorted(bounds, ends).tolist()
    for (first, stop), (_, _, kind) in zip(places, rules, strict=False):
        of_stretch[first:stop] = kind
    for first, stop in places[len(rules) :]:
        of_stretch[first:stop] |= IS_UNCERTAIN
    return bounds, of_stretch
