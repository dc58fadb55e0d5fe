"""Finds FASTA records and counts their residues, 64 bytes at a time."""

from papar_flows.api import Array, kernel, simd, text

_find_byte = text.find_byte


@kernel
def scan(
    data: Array,
    stop: int,
    starts: Array,
    sizes: Array,
    header_sizes: Array,
    residues: Array,
    state: Array,
) -> int:
    """Index records from ``state[0]`` until the arrays are full; return how many.

    Leaves the next offset in ``state[0]``; or sets ``state[1]``, and the offset of a bad byte.
    """
    at, count = state[0], 0
    while at < stop and count < len(starts):
        starts[count] = at
        at = _find_byte(data, at, stop, 10) + 1
        header_sizes[count] = at - starts[count]
        total = mark = 0
        while at < stop:
            simd.prefetch(data, at + 1024)
            letters = simd.mask_between(data, at, 65, 90) | simd.mask_between(data, at, 97, 122)
            others = ~(letters | simd.mask_between(data, at, 9, 13))
            if not others:
                total += simd.count_bits(letters)
                at += 64
                continue
            total += simd.count_bits(letters & ~others & (others - 1))
            at += simd.lowest_bit(others)
            if at >= stop:
                break
            byte, begins_line = data[at], data[at - 1] == 10
            if byte == 62 and begins_line:
                break
            if byte == 42 or byte == 45 or byte == 46 or byte == 63:  # * - . ?
                total += 1
            elif byte == 59 or (byte == 35 and begins_line):  # a comment
                at = _find_byte(data, at, stop, 10)
            elif begins_line and simd.load_word(data, at) & 0xFFFFFFFF == 0x3EBFBBEF:
                mark = 3  # the byte-order mark of a second file, where two were joined
                break
            elif byte != 32 and not 48 <= byte <= 57:
                state[0], state[1] = at, 1
                return count
            at += 1
        sizes[count], residues[count] = at - starts[count], total
        at += mark
        count += 1
    state[0] = at
    return count
