import re
import subprocess
import sys
from pathlib import Path

import pytest

import chaos
import samples
from papar_blast import refresh
from papar_flows import InputError
from papar_flows.runner import manifest
from support import run_here, write


def test_a_slice_of_the_campaign(need):
    need("unshare", ["unshare", "-rm", "true"])
    command = [sys.executable, chaos.__file__, "--first-seed", "3", "--faults", "8"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stdout + done.stderr
    outcomes = re.findall(r"(?m)^ +(\d+)  (.+): (.+)$", done.stdout)
    assert {fault for _, fault, _ in outcomes} == {fault for _, fault in chaos.KINDS[3:11]}
    assert sum(int(count) for count, _, _ in outcomes) == 8
    seen = {outcome for _, _, outcome in outcomes}
    assert "failed, old output" in seen
    assert seen <= {"failed, old output", "failed, new output", "succeeded, new output"}


def is_whole(folder):
    try:
        return not [*manifest.problems(folder)]
    except InputError:
        return False


@pytest.mark.parametrize("kind", ["output", "store"])
def test_verify_catches_any_flipped_byte_and_any_missing_file(kind):
    write("in.fa", samples.fasta(1, 3, 20))
    if kind == "store":
        refresh("in.fa", "out", 2, direct=True)
    else:
        run_here("blast_partition", "in.fa", num_partitions=4)
    folder = manifest.current(Path("out"))
    for path in [*folder.iterdir()]:
        content = path.read_bytes()
        for at in range(len(content)):
            # A space can become a tab, which means the same to JSON.
            flipped = 9 if content[at] == 32 else content[at] ^ 1 << at % 8
            path.write_bytes(content[:at] + bytes([flipped]) + content[at + 1 :])
            assert not is_whole(folder), (path, at)
        path.unlink()
        assert not is_whole(folder), path
        path.write_bytes(content)
    assert is_whole(folder)
