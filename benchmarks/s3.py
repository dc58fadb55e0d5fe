"""The main job from and to MinIO on loopback, beside downloading, running and uploading with rclone."""

import os
import sys
import tempfile
from unittest.mock import patch

import inputs
from sequences import partition
from timing import HERE, require

sys.path.append(str(HERE.parent / "tests"))

OPTIONS = "--direct --ranks 2"
# rclone's quickest: no checksum of its own, and several streams for one file.
RCLONE = (
    "rclone --config '' --quiet --ignore-checksum --s3-disable-checksum --s3-no-check-bucket "
    "--multi-thread-streams 4 --s3-chunk-size 16M --s3-upload-cutoff 16M"
)


def run(bench):
    from s3_server import serving

    require("rclone", "rclone")
    source = inputs.proteins(bench.folder)
    with (
        tempfile.TemporaryDirectory(dir=bench.folder) as folder,
        serving(require("minio", "minio-server", "conda-forge"), folder) as server,
        patch.dict(os.environ, server.environment | _for_rclone(server), TMPDIR=folder),
    ):
        os.environ.pop("AWS_CA_BUNDLE", None)  # with which rclone does not start
        _compare(bench, server.bucket(), source)


def _for_rclone(server):
    settings = {"TYPE": "s3", "PROVIDER": "Minio", "ENV_AUTH": "true"}
    settings["ENDPOINT"] = server.environment["AWS_ENDPOINT_URL"]
    return {f"RCLONE_CONFIG_S3_{name}": value for name, value in settings.items()}


def _compare(bench, bucket, source):
    def clear():
        (bench.folder / "copy.fa").unlink(missing_ok=True)
        for key in bucket.keys("out/"):
            bucket.server.client.delete_object(Bucket=bucket.name, Key=key)

    bench.shell(f"{RCLONE} copyto {source} s3:{bucket.name}/in.fa")
    ours, staged = "`blast_partition`, from and to S3", "rclone, `blast_partition`, rclone"
    steps = (
        f"{RCLONE} copyto s3:{bucket.name}/in.fa copy.fa",
        partition("copy.fa", OPTIONS),
        f"{RCLONE} copy out s3:{bucket.name}/out",
    )
    commands = {
        ours: partition(bucket / "in.fa", OPTIONS, output=bucket / "out"),
        staged: " && ".join(steps),
    }
    seconds = bench.compare(commands, before=clear)
    clear()
    bench.at_most(
        "Time against downloading, running and uploading", seconds[ours] / seconds[staged], 1, "x"
    )
