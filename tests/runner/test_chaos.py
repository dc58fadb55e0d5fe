import re
import subprocess
import sys

import pytest

import chaos


@pytest.mark.slow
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
