"""Compiles the Java of this package against the user's Hadoop, once."""

import os
import shutil
import subprocess
import tempfile
import zipfile
from pathlib import Path

from papar_flows.api import ConfigError
from papar_flows.api.internal import cache_folder, digest, writing

_SOURCES = sorted(Path(__file__).with_name("java").glob("*.java"))
# So that the nodes' Java may be older than this one.
_OPTIONS = ("-source", "8", "-target", "8", "-nowarn", "-proc:none")


def program(name: str, home: str) -> str:
    """Its path: within the folder that the variable ``home`` names, or on the ``PATH``."""
    within = os.environ.get(home) and shutil.which(name, path=f"{os.environ[home]}/bin")
    if not (path := within or shutil.which(name)):
        raise ConfigError(
            f"--engine hadoop needs {name}, which is neither in {home} nor on the PATH"
        )
    return path


def built() -> Path:
    """The jar."""
    version = digest(b"".join(map(Path.read_bytes, _SOURCES)))
    jar = cache_folder() / "hadoop" / f"papar-{version}.jar"
    if not jar.exists():
        with writing(jar.parent):
            jar.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=jar.parent) as folder:
                _build(Path(folder)).replace(jar)
    return jar


def _build(folder: Path) -> Path:
    classpath = _output(program("hadoop", "HADOOP_HOME"), "classpath").strip()
    _output(program("javac", "JAVA_HOME"), *_OPTIONS, "-cp", classpath, "-d", folder, *_SOURCES)
    with zipfile.ZipFile(jar := folder / "papar.jar", "w") as archive:
        for file in sorted(folder.rglob("*.class")):
            archive.write(file, file.relative_to(folder))
    return jar


def _output(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    if done.returncode:
        first = done.stderr.strip().partition("\n")[0]
        raise ConfigError(f"--engine hadoop: {command[0]} has failed: {first}")
    return done.stdout
