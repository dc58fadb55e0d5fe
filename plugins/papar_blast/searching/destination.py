"""Where a result goes: which files it may replace, its work folder, and putting it in place."""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import papar_flows
from papar_blast.searching.queries import STANDARD_STREAM
from papar_flows.api import ConfigError, InputError
from papar_flows.api.internal import MANIFEST_NAMES, Lock, Manifest, sync, writing

Place = str | os.PathLike[str]

_SUFFIX = ".papar-search"


def checked(out: Place, parts: Place | None, reads: Iterable[Place]) -> Path | None:
    """The real path of a file that a result may go to; None for standard output."""
    if os.fspath(out) == STANDARD_STREAM:
        return None
    hits = Path(os.path.realpath(out))
    if hits.is_relative_to("/proc"):
        raise ConfigError(f"{out}: this is not a file; standard output is --out -")
    if not _is_replaceable(hits, parts, reads):
        raise ConfigError(f"{out}: the hits cannot replace this; name a file of their own")
    if not hits.parent.is_dir():
        raise ConfigError(f"{hits.parent}: there is no such folder")
    return hits


@contextmanager
def work_folder(out: Path | None, work_dir: Place | None, fingerprint: str) -> Iterator[Path]:
    """One search's own. It stays after a failure if it has a finished piece, and so do others'.

    It is beside ``out``, where the ranks can see it; or for standard output, in ``work_dir`` or here.
    """
    if out:
        home, busy = (
            out.with_name(f".{out.name}{_SUFFIX}"),
            f"{out}: another search is writing this",
        )
    else:
        home, busy = Path(work_dir or ".", f".{fingerprint}{_SUFFIX}").absolute(), None
    with writing(home.parent if out else f"{home.parent} (--work-dir names another folder)"):
        lock = Lock(home / "lock", busy)
    work, is_done = home / fingerprint, False
    try:
        with writing(home):
            work.mkdir(exist_ok=True)
            _clear_but_pieces(work)
        yield work
        is_done = True
    except BrokenPipeError:  # whoever reads the hits has had enough
        is_done = True
        raise
    finally:
        for folder in filter(Path.is_dir, list(home.iterdir())):
            if is_done or not any(folder.glob("*.piece")):
                shutil.rmtree(folder, ignore_errors=True)
        lock.release()
        with suppress(OSError):
            home.rmdir()


def publish(folder: Path, name: str, out: Path | None, reads: Sequence[Place] = ()) -> None:
    """Move the file ``name`` to ``out``, after any others in ``folder``, which go beside it."""
    if out is None:
        with (folder / name).open("rb") as file:
            sys.stdout.flush()
            shutil.copyfileobj(file, sys.stdout.buffer)
            sys.stdout.buffer.flush()
        return
    for other in set(os.listdir(folder)) - {name}:
        checked(out.with_name(other), None, reads)
    for draft in sorted(folder.iterdir(), key=lambda file: file.name == name):
        replace(draft, out if draft.name == name else out.with_name(draft.name))


def replace(draft: Path, target: Path) -> None:
    """In one step, once it is on disk, and with the permissions that ``target`` had."""
    beside = target.with_name(f".{target.name}.new")
    with writing(target):
        try:
            shutil.move(draft, beside)
            with suppress(OSError):
                os.chown(beside, -1, target.stat().st_gid)
            with suppress(OSError):
                shutil.copymode(target, beside)
            sync(beside)
            beside.replace(target)
        finally:
            beside.unlink(missing_ok=True)


def _clear_but_pieces(work: Path) -> None:
    for path in work.iterdir():
        if path.is_dir():
            shutil.rmtree(path, ignore_errors=True)
        elif path.suffix != ".piece":
            path.unlink()


def _is_replaceable(hits: Path, parts: Place | None, words: Iterable[Place]) -> bool:
    """Unless ``hits`` is FASTA, is a file that ``words`` may name, or belongs to an output or a store."""
    if not hits.exists():
        return True
    if not hits.is_file() or any(os.path.isfile(word) and hits.samefile(word) for word in words):
        return False
    with suppress(OSError), hits.open("rb") as file:
        if file.read(1) == b">":
            return False
    if parts and hits.parent == Path(parts).resolve() and hits.name.startswith("."):
        return False
    with suppress(InputError):
        listed = Manifest.parse(papar_flows.read_manifest(hits.parent)).files()
        return hits.name not in (*MANIFEST_NAMES, *listed)
    return True
