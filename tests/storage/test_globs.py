import pytest

from papar_flows import InputError
from support import parts, run_here, write


def joined(source):
    run_here("blast_block", source, "out", num_partitions=1, force=True)
    return parts()[0].decode().split()[::2]


def test_a_glob_stands_for_its_files_in_the_order_of_their_names():
    for name in ("b/2.fa", "b/1.fa", "a/3.fa", "a/_4.fa", "a/.5.fa", "c[1].fa", "c1.fa"):
        write(f"in/{name}", f">{name}\nM\n")
    assert joined("in/*/*.fa") == joined("in/[ab]") == [">a/3.fa", ">b/1.fa", ">b/2.fa"]
    assert joined("in/a/_*") == [">a/_4.fa"]
    assert joined("in/c[1].fa") == [">c[1].fa"]
    with pytest.raises(InputError, match=r"^in/\*\.gz: no file with data matches this"):
        joined("in/*.gz")
