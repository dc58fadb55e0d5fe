import random

import pytest

import papar_flows
from papar_flows import testing


@pytest.fixture
def pairs(tmp_path):
    """Two files of mates, whose qualities often begin with @ or +."""
    draw, pairs = random.Random(1), []
    for i in range(300):
        scores = ["".join(draw.choices("@+I5", k=draw.randint(0, 150))) for _ in range(2)]
        pairs.append([f"@r{i}/{n} x\n{'A' * len(s)}\n+\n{s}\n" for n, s in enumerate(scores, 1)])
    (tmp_path / "in").mkdir()
    for mate in range(2):
        (tmp_path / f"in/R{mate}.fastq").write_text("".join(pair[mate] for pair in pairs) + "\n")
    return pairs


def test_the_format_keeps_the_contract(pairs, tmp_path):
    assert testing.check_format("fastq", tmp_path / "in/R0.fastq") == len(pairs)


def test_the_policy_deals_there_and_back():
    assert [record["id"] for record in testing.check_policy("snake", 3)[0][:4]] == [0, 5, 6, 11]


def test_the_add_on_is_the_mean_score():
    for record in testing.check_addon("meanQuality", value="name"):
        scores = [ord(letter) - 33 for letter in record["name"]]
        assert record["result"] == pytest.approx(sum(scores) / len(scores))


def test_mates_stay_next_to_each_other(pairs, tmp_path):
    files = testing.check_workflow("fastq_partition", tmp_path / "in", num_partitions=4)
    assert all(sum("".join(pair).encode() in file for file in files) == 1 for pair in pairs)
    bases = [file.count(b"A") for file in files]
    assert max(bases) < 1.01 * min(bases)


def test_a_pair_is_good_if_both_mates_are(pairs, tmp_path):
    def good(read):
        scores = read.split("\n")[3]
        return scores and sum(ord(letter) - 33 for letter in scores) >= 25 * len(scores)

    files = testing.check_workflow("fastq_by_quality", tmp_path / "in", min_quality=25)
    assert files[0].decode() == "".join("".join(pair) for pair in pairs if all(map(good, pair)))


def test_a_short_record_is_named(tmp_path):
    (tmp_path / "in").write_text("@a\nAC\n+\nII\n@b\nAC\n+\nI\n")
    paths = {"input_path": tmp_path / "in", "output_path": tmp_path / "out"}
    with pytest.raises(papar_flows.InputError, match="in:5: this is not @name"):
        papar_flows.run("fastq_partition", **paths, num_partitions=2, direct=True)
