"""The recorded interface only grows."""

import subprocess

from released import surface
from support import ROOT, write


def test_the_interface_is_the_recorded_one():
    recorded, current = surface.RECORD.read_text().splitlines(), surface.lines()
    assert not surface.missing(recorded, current), "this breaks programs written for a release"
    assert not set(current) - set(recorded), "to keep this for good, run tests/released/surface.py"


def test_no_line_that_was_ever_committed_has_gone(need):
    git = [need("git", ["git", "-C", ROOT, "rev-parse", "HEAD"]), "-C", ROOT]
    history = ["log", "--patch", "--format=", "6fc634d..", "--", surface.RECORD]
    need("git", [*git, *history])  # a shallow clone has no such commit
    changes = subprocess.check_output([*git, *history], text=True).splitlines()
    committed = [line[1:] for line in changes if line[:1] in "+-" and line[1:2].isalpha()]
    released = [*git, "show", f"6fc634d:{surface.RECORD.relative_to(ROOT)}"]
    committed += subprocess.check_output(released, text=True).splitlines()
    assert not surface.missing(committed, surface.RECORD.read_text().splitlines())


def test_recording_keeps_a_lost_line_and_follows_a_class_within_its_package():
    moved, renamed = "policy a is pkg.old.A", "policy b is pkg.old.B"
    record = write("surface.txt", f"lost\n{moved}\n{renamed}\n")
    current = ["new", "policy a is pkg.new.A", "policy b is pkg.old.C"]
    surface.record(record, current)
    assert record.read_text().splitlines() == sorted([*current, "lost", renamed])
    assert surface.missing(record.read_text().splitlines(), current) == ["lost", renamed]
