"""Reads how a rank ended from what gforker, Hydra, Open MPI and srun print."""

import re
from collections.abc import Sequence

from papar_flows.api.events import Heartbeat

# Patterns are compiled on first use: a run that ends well needs none.
# The user gets one sentence instead of these.
LAUNCHER_LINE = (
    r"^\[\d+\]\d+:Return code|^=+$|^=  |^-{20,}$|^YOUR APPLICATION|^This typically refers|^Please see the FAQ"
    r"|^srun: error: .*task|^\[(mpiexec|proxy)[@:]|noticed that process rank"
    r"|^srun: .*(Terminating|Job step aborted|forcing job termination)|\*\*\* STEP \S+ ON \S+ CANCELLED"
)
SIGNALLED = (
    r"(?:(?P<rank>\d+):Return code.* signaled with |EXIT STRING: |tasks? (?P<task>\d+)[\d,-]*: |signal \d+ \()"
    r"(?P<signal>Killed|Terminated|Segmentation fault|Bus error|Aborted|Illegal instruction|Out Of Memory"
    r"|Floating point exception|File size limit exceeded)"
)
_TASK_FAILED = r"^srun: error: (?P<host>\S+): tasks? (?P<task>\d+)[\d,-]*: (?P<how>.+)"
_LAUNCH_FAILED = (
    r"^srun: error: (?:Task launch for \S+ failed(?: on node (?P<host>\S+))?"
    r"|Application launch failed): (?P<why>.+)"
)
_STEP_CANCELLED = r"\*\*\* STEP \S+ ON \S+ CANCELLED AT \S+( DUE TO [^*]+)? \*"


def failed_task(launcher: str, line: str) -> re.Match[str] | None:
    """srun's report that a rank has failed. Under mpiexec, srun's tasks are not the ranks."""
    return None if launcher.startswith(("mpiexec", "mpirun")) else re.search(_TASK_FAILED, line)


def cause(launcher: str, status: int, lines: Sequence[str], beats: Sequence[Heartbeat]) -> str:
    """Why a launcher ended early, from its last ``lines`` and the ranks' last ``beats``."""
    said = [line for line in lines if not re.search(LAUNCHER_LINE, line)]
    for line in lines:
        # srun goes on to abort such a step, in the words that it has for a cancelled one.
        if match := re.search(_LAUNCH_FAILED, line):
            where = f" on {match['host']}" if match["host"] else ""
            return f"Slurm could not start the ranks{where} ({match['why']})"
        # A node's word of it, which has the reason, may come after srun's of the ranks' ends.
        if line.startswith("srun: Job step aborted") or re.search(_STEP_CANCELLED, line):
            match = re.search(_STEP_CANCELLED, "\n".join(lines))
            return f"Slurm cancelled the step{((match and match[1]) or '').lower()}"
        task = failed_task(launcher, line)
        if match := re.search(SIGNALLED, line):
            who = _who(match["rank"] or match["task"], task["host"] if task else None, lines, beats)
            is_memory = match["signal"] in ("Killed", "Out Of Memory")
            hint = "; if memory ran out, set a smaller --memory" if is_memory else ""
            return f"{who} was ended by a signal ({match['signal']}){hint}"
        if task:
            who = _who(task["task"], task["host"], lines, beats)
            return f"{who} ended early ({task['how']})" + (f": {said[-1]}" if said else "")
    last = said or lines
    return f"{launcher} ended early with status {status}" + (f": {last[-1]}" if last else "")


def _who(
    number: str | None, host: str | None, lines: Sequence[str], beats: Sequence[Heartbeat]
) -> str:
    if number is None:
        hydra = re.search(r"PID (\d+) RUNNING AT (\S+)", "\n".join(lines))
        if not hydra:
            return "a rank"
        # Hydra names the host as its host file does, which may be by an address.
        ranks = [beat for beat in beats if beat.pid == int(hydra[1])]
        if len(ranks) != 1:
            return f"a rank on {hydra[2]}"
        number = str(ranks[0].rank)
    host = host or next((beat.host for beat in beats if beat.rank == int(number)), None)
    return f"rank {number} on {host}" if host else f"rank {number}"
