import os
import subprocess
import sys

import pytest

PROGRAM = "from papar_flows.storage import disk; print(disk.own_temporary_folder())"


@pytest.mark.slow
def test_a_user_takes_no_one_elses_folder_under_another_id(need, tmp_path):
    need("unshare", ["unshare", "--map-user=4321", "true"])

    def folder(*prefix):
        environment = {**os.environ, "TMPDIR": str(tmp_path)}
        return subprocess.check_output([*prefix, sys.executable, "-c", PROGRAM], env=environment)

    assert folder("unshare", "--map-user=4321") == folder("unshare", "--map-root-user")
    assert len(list(tmp_path.glob("papar-*"))) == 1
