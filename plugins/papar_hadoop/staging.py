"""Brings the input to HDFS, and the partitions from there."""

from itertools import accumulate

from papar_flows.api.events import Progress
from papar_flows.api.internal import Location, cores, locate, writing
from papar_flows.api.plan import SourceFile
from papar_flows.engine_parts import plain_pieces, reading
from papar_hadoop.bridge import Writer
from papar_hadoop.client import Work
from papar_hadoop.driver import Driver
from papar_hadoop.inputs import StoredFile

_REPORT_BYTES = 32 << 20


def stage_inputs(driver: Driver) -> Work[list[StoredFile]]:
    """A plain file that is on HDFS already is read where it lies."""
    folder, paths, sizes = driver.workspace.new_path("input"), [], []
    for number, file in enumerate(driver.plan.files()):
        if file.path.startswith("hdfs://") and not (file.compression or file.encoding):
            paths.append(driver.workspace.client.call("qualify", file.path)[0].decode())
            sizes.append(file.size)
        else:
            paths.append(f"{folder}/{number}")
            sizes.append((yield from _upload(driver, file, paths[-1])))
    places = accumulate(sizes, initial=0), reading.addresses_of(sizes).tolist()
    return [StoredFile(*each) for each in zip(paths, sizes, *places, strict=False)]


def deliver(driver: Driver, paths: list[str], draft: Location) -> Work[None]:
    """Put files into the output's draft. Within one HDFS they are only renamed."""
    client = driver.workspace.client
    for done, path in enumerate(paths):
        yield Progress(driver.job.id, "delivering", done / len(paths))
        target = draft / path.rpartition("/")[2]
        if str(target).startswith("hdfs://") and client.call("move", path, target) == [b"true"]:
            continue
        with writing(driver.plan.output):
            file = target.create()
            for block in client.read(path):
                file.write(block)
            file.close()


def _upload(driver: Driver, file: SourceFile, path: str) -> Work[int]:
    copy, reported = Writer(driver.workspace.client, path), 0
    with locate(file.path).open() as stored:
        for piece in plain_pieces(file, stored, cores()):
            copy.write(piece)
            if copy.size > reported + _REPORT_BYTES:
                reported = copy.size
                yield Progress(driver.job.id, f"staging {file.name}", stored.tell() / file.size)
    copy.close()
    return copy.size
