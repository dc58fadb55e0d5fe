import pytest

from papar_flows.runner.backends import exits

ABORTED = "srun: Job step aborted: Waiting up to 32 seconds for job step to finish."
CANCELLED = "slurmstepd-n1: error: *** STEP 1.0 ON n1 CANCELLED AT 2027-01-04T08:53:24 ***"
KILLED = "srun: error: n2: task 1: Killed"
TOO_LONG = CANCELLED.removesuffix("***") + "DUE TO TIME LIMIT ***"


@pytest.mark.parametrize(
    ("lines", "reason"),
    [
        ([CANCELLED, ABORTED, KILLED], ""),
        ([ABORTED, CANCELLED, KILLED], ""),
        ([ABORTED, KILLED, CANCELLED], ""),
        ([ABORTED, KILLED], ""),
        ([ABORTED, KILLED, TOO_LONG], " due to time limit"),
    ],
)
def test_a_step_is_cancelled_however_late_its_node_says_so(lines, reason):
    assert exits.cause("srun", 137, lines, []) == f"Slurm cancelled the step{reason}"


def test_a_rank_that_died_before_the_step_was_cancelled_is_named():
    cause = exits.cause("srun", 137, [KILLED, ABORTED, CANCELLED], [])
    assert cause.startswith("rank 1 on n2 was ended by a signal (Killed)")


@pytest.mark.parametrize("rest", [["srun: Job step aborted"], [ABORTED, CANCELLED, KILLED]])
def test_a_step_that_cannot_start_is_not_called_cancelled(rest):
    why = "Communication connection failure"
    lines = [
        f"srun: error: Task launch for StepId=1.1 failed on node n2: {why}",
        f"srun: error: Application launch failed: {why}",
        *rest,
    ]
    assert exits.cause("srun", 233, lines, []) == f"Slurm could not start the ranks on n2 ({why})"
    assert exits.cause("srun", 233, lines[1:], []) == f"Slurm could not start the ranks ({why})"
