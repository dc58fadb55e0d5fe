"""``papar demo``."""

import shlex
from pathlib import Path

import click


@click.command(context_settings={"ignore_unknown_options": True})
@click.option("--folder", default="papar-demo", show_default=True, help="Where the files go.")
@click.option("--sequences", default=400_000, show_default=True, type=click.IntRange(1, 10**9))
@click.argument("options", nargs=-1, type=click.UNPROCESSED)
@click.pass_context
def demo(context: click.Context, folder: str, sequences: int, options: tuple[str, ...]) -> None:
    """Make up a protein database and partition it.

    Other OPTIONS, such as --direct, go to `papar run`.
    """
    from papar_blast.synthetic import write_proteins

    source = Path(folder, f"made-up-{sequences}.fasta")
    if not source.exists():
        source.parent.mkdir(parents=True, exist_ok=True)
        write_proteins(source.with_suffix(".part"), sequences)
        source.with_suffix(".part").rename(source)
    words = ["blast_partition", str(source), str(Path(folder, "parts")), "--num-partitions", "16"]
    words += ["--force", *options]
    if "--quiet" not in options:
        click.echo(f"$ papar run {shlex.join(words)}", err=True)
    root = context.find_root()
    assert isinstance(root.command, click.Group)
    run = root.command.get_command(root, "run")
    assert run
    with run.make_context("run", words, parent=root) as inner:
        run.invoke(inner)
