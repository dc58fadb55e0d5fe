"""Makes a table of a source: has the mappers find its records, and checks that they agree."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby, pairwise, takewhile
from pathlib import Path

import numpy as np

from papar_flows.api import FileSplit, Format, InputError, InputFile, component_name
from papar_flows.api.events import Message
from papar_flows.api.plan import Source
from papar_flows.engine_parts import calling, findings, reading
from papar_hadoop.chunks import Chunk, Survey, Surveyed, can_cut
from papar_hadoop.client import Work
from papar_hadoop.driver import Driver
from papar_hadoop.inputs import BYTES, MARGIN, Inputs, carried
from papar_hadoop.slices import Slice, Table

Ranges = dict[int, list[Surveyed]]
"""Each file's, in order."""

_UNREAD = InputFile("", Path(), np.zeros(0, np.uint8))


def survey(driver: Driver, source: Source) -> Work[Table]:
    """Also notes the source's lines and warnings, and how much of each file's beginning matters."""
    format, sources = driver.plan.format, driver.plan.sources
    first = sum(len(each.files) for each in sources[: sources.index(source)])
    numbers = [n for n in range(first, first + len(source.files)) if driver.stored[n].size]
    whole = set() if can_cut(format) else set(numbers)
    ranges = yield from _run(driver, source, numbers, whole)
    with tempfile.TemporaryDirectory(dir=driver.submission.work) as scratch:
        inputs = Inputs(driver.plan, driver.stored, driver.workspace.client, Path(scratch))
        with calling(component_name(format)):
            unsure = [n for n in numbers if not _is_sound(inputs, source, ranges[n], n in whole)]
        if unsure:
            name = inputs.sources[unsure[0]].name
            yield Message(f"{name}: its records cannot be found from within; one task reads it all")
            ranges |= yield from _run(driver, source, unsure, whole := whole | {*unsure})
            for error in filter(None, (ranges[n][0].error for n in unsure)):
                raise error
        heads = {number: max(part.head for part in parts) for number, parts in ranges.items()}
        driver.stored = [replace(f, head=heads.get(n, f.head)) for n, f in enumerate(driver.stored)]
        with calling(component_name(format)):
            mixed = _account(driver, replace(inputs, stored=driver.stored), source, ranges, whole)
    return _table(driver, source, [part for n in numbers for part in ranges[n]], whole, mixed)


def _run(driver: Driver, source: Source, numbers: Sequence[int], whole: set[int]) -> Work[Ranges]:
    if not numbers:
        return {}
    paths = [driver.stored[number].path for number in numbers]
    parts = yield from driver.run(
        "survey", paths, Survey(numbers, frozenset(whole), source.columns)
    )
    parts.sort(key=lambda part: (part.file, part.range.start))
    return {number: list(group) for number, group in groupby(parts, lambda part: part.file)}


def _is_sound(inputs: Inputs, source: Source, parts: list[Surveyed], is_whole: bool) -> bool:
    """Whether a file's splits join up. Raises the first error that is the file's, and no guess's."""
    if failed := next((part for part in parts if part.error), None):
        assert failed.error
        if is_whole:
            raise failed.error
        _read_again(inputs, source, failed)
    if is_whole or failed or any(part.splits is None for part in parts):
        return is_whole
    splits = [split for part in parts for split in part.splits or ()]
    ends = not splits or splits[-1].stop == parts[0].length
    return ends and all(one.stop == other.start for one, other in pairwise(splits))


def _read_again(inputs: Inputs, source: Source, failed: Surveyed) -> None:
    """From the file's beginning, where nothing is guessed and the lines can be counted."""
    file, format = inputs.open(failed.file), inputs.format
    sure = max([failed.range.stop, *(split.stop for split in failed.splits or ())])
    file.copy.fetch(0, sure + 2 * MARGIN)
    view = file.up_to(sure + 2 * MARGIN) if format.is_text() else file
    splits: list[FileSplit] = []
    try:
        splits.extend(takewhile(lambda split: split.start < sure, format.splits(view, MARGIN // 2)))
    except InputError:
        if len(view) == len(file):  # or else the view may have cut a record short
            raise
    for split in splits:
        if split.stop > failed.range.start and (split.stop < len(view) or len(view) == len(file)):
            list(reading.read_split(format, view, split, source.columns))


def _account(
    driver: Driver, inputs: Inputs, source: Source, ranges: Ranges, whole: set[int]
) -> reading.Mixed:
    checks = type(inputs.format).check_totals is not Format.check_totals
    files: list[InputFile] = []
    for number, parts in sorted(ranges.items()):
        log = inputs.new_log()
        for part in (part for part in reversed(parts) if part.log):
            assert part.log
            for start, counts in part.log.counts.items():
                log.count(start, **counts)
            for topic, finding in part.log.warnings.items():
                log.warn(topic, *finding)
            log.if_widened |= part.log.if_widened
        is_needed = checks or log.warnings or log.if_widened
        file = inputs.open(number, number in whole) if is_needed else _UNREAD
        files.append(replace(file, log=log))
    facts = (part.facts for parts in ranges.values() for part in parts if part.facts)
    mixed = reading.mixed_kinds(reading.Kinds().union(*(each.kinds for each in facts)), files)
    noted = findings.collect(driver.engine(), inputs.format, files)
    driver.warnings += noted.warnings
    if noted.lines:
        driver.recorded.setdefault("input_lines", {})[source.name] = noted.lines
    return mixed


def _table(
    driver: Driver, source: Source, parts: list[Surveyed], whole: set[int], mixed: reading.Mixed
) -> Table:
    table, first = [], 0
    for part in parts:
        if part.splits and part.facts and part.facts.records:
            sample = reading.widened(part.facts.sample, mixed)
            size = sum(split.bytes for split in part.splits) * (BYTES in carried(source.columns))
            facts = replace(part.facts, sample=sample, bytes=part.facts.bytes + size)
            facts = replace(facts, kinds=reading.widened_kinds(facts.kinds, mixed))
            chunk = Chunk(part.file, part.splits, part.file in whole, source.columns, mixed, first)
            table.append(Slice(driver.stored[part.file].path, part.range.start, chunk, facts))
            first += facts.records
    if not table:
        raise reading.no_records(source)
    return table
