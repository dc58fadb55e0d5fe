"""Makes a Hadoop installation of Apache's jars: its settings, and the commands that users know."""

import os
import shlex
import shutil
from pathlib import Path
from xml.etree import ElementTree

HDFS = "hdfs://localhost:8020"

_HADOOP = "org.apache.hadoop"
COMMANDS = {
    "hadoop fs": "fs.FsShell",
    "hadoop jar": "util.RunJar",
    "hadoop version": "util.VersionInfo",
    "hdfs dfs": "fs.FsShell",
    "hdfs dfsadmin": "hdfs.tools.DFSAdmin",
    "hdfs namenode": "hdfs.server.namenode.NameNode",
    "hdfs datanode": "hdfs.server.datanode.DataNode",
    "yarn application": "yarn.client.cli.ApplicationCLI application",
    "yarn resourcemanager": "yarn.server.resourcemanager.ResourceManager",
    "yarn nodemanager": "yarn.server.nodemanager.NodeManager",
    "mapred job": "mapred.JobClient",
    "mapred historyserver": "mapreduce.v2.hs.JobHistoryServer",
    "mapred streaming": "util.RunJar {streaming}",
    "mapred examples": "util.RunJar {examples}",
}
_OPENS = "--add-opens=java.base/java.lang=ALL-UNNAMED"
# For the daemons and clients, which start in half the time. Tasks keep Java's defaults.
_QUICK = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData"
_LOGGING = """\
log4j.rootLogger=INFO,console
log4j.appender.console=org.apache.log4j.ConsoleAppender
log4j.appender.console.target=System.err
log4j.appender.console.layout=org.apache.log4j.PatternLayout
log4j.appender.console.layout.ConversionPattern=%d{ISO8601} %p %c{2}: %m%n
log4j.logger.org.apache.hadoop.util.NativeCodeLoader=ERROR
"""


def install(home: Path, jars: Path) -> dict[str, str]:
    """Write it into ``home``; return the environment to use it in."""
    conf, java = home / "etc", Path(shutil.which("java")).resolve()
    for page in ("hdfs", "datanode", "static"):  # the daemons insist on pages that the jars lack
        (conf / "webapps" / page).mkdir(parents=True)
    for name, properties in _settings(home, jars).items():
        root = ElementTree.Element("configuration")
        for key, value in properties.items():
            entry = ElementTree.SubElement(root, "property")
            ElementTree.SubElement(entry, "name").text = key
            ElementTree.SubElement(entry, "value").text = str(value)
        ElementTree.indent(root)
        ElementTree.ElementTree(root).write(conf / f"{name}.xml")
    (conf / "log4j.properties").write_text(_LOGGING)
    (home / "bin").mkdir()
    for program in ("hadoop", "hdfs", "yarn", "mapred"):
        (home / "bin" / program).write_text(_script(program, java, jars))
        (home / "bin" / program).chmod(0o755)
    return {
        "HADOOP_HOME": str(home),
        "HADOOP_CONF_DIR": str(conf),
        "JAVA_HOME": str(java.parent.parent),
        "PATH": f"{home / 'bin'}:{os.environ['PATH']}",
    }


def _script(program, java, jars):
    tools = {
        name: shlex.quote(str(next(jars.glob(f"hadoop-*{name}-*.jar"))))
        for name in ("streaming", "examples")
    }
    classes = {
        command.split()[1]: name.format(**tools)
        for command, name in COMMANDS.items()
        if command.startswith(f"{program} ")
    }
    start = f"exec {shlex.quote(str(java))} {_OPENS} {_QUICK} $HADOOP_CLIENT_OPTS"
    return "\n".join(
        [
            "#!/bin/sh",
            f'export CLASSPATH="$HADOOP_CONF_DIR":{shlex.quote(f"{jars}/*")}',
            'case "$1" in',
            '  classpath) echo "$CLASSPATH" ;;',
            *(f'  {word}) shift; {start} {_HADOOP}.{c} "$@" ;;' for word, c in classes.items()),
            f'  *) echo "usage: {program} classpath|{"|".join(classes)}" >&2; exit 2 ;;',
            "esac\n",
        ]
    )


def _settings(home, jars):
    queue = "yarn.scheduler.capacity"
    return {
        "core-site": {"fs.defaultFS": HDFS, "hadoop.tmp.dir": home / "data"},
        "hdfs-site": {
            "dfs.replication": 1,
            "dfs.namenode.http-address": "localhost:9870",
            "dfs.namenode.fs-limits.min-block-size": 512,
            "dfs.heartbeat.interval": 1,
            "dfs.ls.limit": 50,  # so that a test's listing has pages
        },
        "yarn-site": {
            "yarn.resourcemanager.hostname": "localhost",
            "yarn.resourcemanager.nodemanagers.heartbeat-interval-ms": 100,
            "yarn.nodemanager.aux-services": "mapreduce_shuffle",
            "yarn.nodemanager.log-dirs": home / "logs/containers",
            "yarn.nodemanager.resource.memory-mb": 8192,
            "yarn.nodemanager.vmem-check-enabled": "false",
            "yarn.nodemanager.disk-health-checker.enable": "false",
            "yarn.node-attribute.fs-store.root-dir": (home / "attributes").as_uri(),
            "yarn.scheduler.minimum-allocation-mb": 256,
        },
        "capacity-scheduler": {
            f"{queue}.root.queues": "default",
            f"{queue}.root.default.capacity": 100,
            f"{queue}.maximum-am-resource-percent": 0.5,
            f"{queue}.node-locality-delay": -1,
        },
        "mapred-site": {
            "mapreduce.framework.name": "yarn",
            "mapreduce.application.classpath": f"{home / 'etc'},{jars}/*",
            "mapreduce.jobtracker.staging.root.dir": home / "staging",
            "mapreduce.jobhistory.address": "localhost:10020",
            "mapreduce.client.completion.pollinterval": 200,
            "mapreduce.client.progressmonitor.pollinterval": 200,
            "yarn.app.mapreduce.am.resource.mb": 768,
            "yarn.app.mapreduce.am.command-opts": f"-Xmx512m {_QUICK}",
            "yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms": 100,
        },
    }
