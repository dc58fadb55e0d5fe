"""What the writing of an output on any server has: a lease there, and a work folder here."""

import shutil
from abc import abstractmethod
from pathlib import Path

from papar_flows.base.errors import PaparError
from papar_flows.base.log import warn
from papar_flows.storage import disk, local
from papar_flows.storage.location import Transaction
from papar_flows.storage.remote.files import WritableFile
from papar_flows.storage.remote.lease import Lease


def work_folder(output: WritableFile, work_dir: str | None) -> Path:
    """Within ``work_dir``, or else the user's temporary folder."""
    parent = Path(work_dir).resolve() if work_dir else disk.own_temporary_folder()
    return parent / local.work_folder_name(output)


class RemoteTransaction(Transaction):
    """``hidden`` is the folder on the server for the lease and the drafts."""

    def __init__(self, output: WritableFile, hidden: WritableFile, work_dir: str | None) -> None:
        self.work = work_folder(output, work_dir)
        self._lease = Lease(hidden / "lock", output)
        self._shown = output
        try:
            self._tidy()
        except BaseException:
            self._lease.stop_renewing()
            raise

    def close(self, keep_work: bool) -> None:
        try:
            if self._lease.is_held():
                if not keep_work:
                    shutil.rmtree(self.work, ignore_errors=True)
                self._tidy()
                self._release()
        except PaparError as error:
            warn(f"{error}; the next run to {self._shown} removes what this one has left there")
        finally:
            self._lease.stop_renewing()

    def _release(self) -> None:
        self._lease.release()

    @abstractmethod
    def _tidy(self) -> None:
        """Finish or undo a commit that was cut short, and discard all drafts."""
