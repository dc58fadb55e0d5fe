"""What the operators mean, in plain Python. It shares no code with the product."""

import re


def fasta_records(content):
    return re.findall(
        rb"(?ms)^>.*?(?=^>|\Z)", content if content.endswith(b"\n") else content + b"\n"
    )


def residues(record):
    return len(b"".join(record.partition(b"\n")[2].split()))


def blast(workflow, content, partitions):
    """The files that a bundled sequence workflow makes."""
    records = fasta_records(content)
    if workflow == "blast_partition":
        records.sort(key=residues)
    policy = {"blast_partition": cyclic, "blast_block": block, "blast_balanced": balanced}[workflow]
    places = policy([residues(record) for record in records], partitions)
    return [b"".join(group) for group in gathered(records, places, partitions)]


def gathered(items, places, partitions):
    groups = [[] for _ in range(partitions)]
    for item, place in zip(items, places, strict=True):
        groups[place].append(item)
    return groups


def cyclic(entries, partitions):
    return [i % partitions for i in range(len(entries))]


def block(entries, partitions):
    size, longer = divmod(len(entries), partitions)
    return [p for p in range(partitions) for _ in range(size + (p < longer))]


def balanced(weights, partitions):
    loads, places = [0] * partitions, [0] * len(weights)
    for i in sorted(range(len(weights)), key=lambda i: -weights[i]):
        places[i] = loads.index(min(loads))
        loads[places[i]] += weights[i]
    return places


def mix(value):
    if isinstance(value, bytes):
        if re.fullmatch(rb"0|[1-9][0-9]*", value) and int(value) < 2**64:
            return mix(int(value))
        word = 0x811C9DC5
        for byte in value:
            word = (word ^ byte) * 0x01000193 % 2**32
        return mix(word)
    a = (value % 2**64 >> 32) ^ value % 2**32
    for combine, shift in ("-", 6), ("^", -17), ("-", 9), ("^", 4), ("-", 3), ("^", 10), ("^", -15):
        shifted = a << shift if shift > 0 else a >> -shift
        a = (a - shifted if combine == "-" else a ^ shifted) % 2**32
    return a


def cut(workflow, edges, partitions, threshold=200):
    """Each partition's edges, which are tuples that begin with a source and a target as bytes."""
    groups = {}
    for edge in edges:
        groups.setdefault(edge[1], []).append(edge)
    if workflow == "hybrid_cut":
        ordered = [groups[target] for target in sorted(groups, key=lambda t: (len(t), t))]
        high = [edge for group in ordered if len(group) >= threshold for edge in group]
        low = [group for group in ordered if len(group) < threshold]
        return [
            high[p::partitions] + [e for g in low[p::partitions] for e in g]
            for p in range(partitions)
        ]
    by_source = {
        "powerlyra_cut": lambda edge: len(groups[edge[1]]) > threshold,
        "edge_cut": lambda edge: False,
        "vertex_cut": lambda edge: True,
    }[workflow]
    return gathered(
        edges, [mix(e[0 if by_source(e) else 1]) % partitions for e in edges], partitions
    )


def replication(partitions):
    touched = [{end for edge in edges for end in edge[:2]} for edges in partitions]
    return sum(map(len, touched)) / len(set().union(*touched))
