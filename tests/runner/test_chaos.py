import re
import subprocess
import sys

import pytest

import chaos


@pytest.mark.slow
def test_a_slice_of_the_campaign(need, blast):
    need("unshare", ["unshare", "-rm", "true"])
    command = [sys.executable, chaos.__file__, "--first-seed", "3", "--faults", "14"]
    command += ["--workers", "1"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stdout + done.stderr
    outcomes = re.findall(r"(?m)^ +(\d+)  (.+): (.+)$", done.stdout)
    kinds = [chaos.kind_of(seed) for seed in range(3, 17)]
    assert {job for job, _ in kinds} == set(chaos.JOBS)
    assert {kind for _, kind, _ in outcomes} == {f"{job}, {fault}" for job, fault in kinds}
    assert sum(int(count) for count, _, _ in outcomes) == 14
    seen = {outcome for _, _, outcome in outcomes}
    assert "failed, old output" in seen
    assert seen <= {"failed, old output", "failed, new output", "succeeded, new output"}
