"""A published output in a few lines, for the terminal."""

import sys

from papar_flows.base.log import was_logged
from papar_flows.base.printing import printable
from papar_flows.outputs.manifest import Manifest
from papar_flows.report.figures import count, measures, part, size

_ROWS = 16
_BAR = 24


def summary(manifest: Manifest, output: str, seconds: float) -> str:
    """The partitions' sizes and balance. Of many, the lightest and the heaviest are shown."""
    partitions = list(enumerate(manifest.partitions))
    by_weight = sorted(partitions, key=lambda numbered: numbered[1].weight)
    heaviest = by_weight[-1][1].weight or 1
    shown = partitions if len(partitions) <= _ROWS else [by_weight[0], by_weight[-1]]
    block = "█" if (sys.stderr.encoding or "").lower().startswith("utf") else "#"
    lines = [
        f"{'partition':<10} {'records':>13} {manifest.weight_field or 'weight':>15} {'size':>9}"
    ]
    for i, (number, partition) in enumerate(shown):
        stored = size(partition.size)
        bar = block * round(_BAR * partition.weight / heaviest)
        label = "" if shown is partitions else (" lightest", " heaviest")[i]
        folder = next((file.name.rpartition("/")[0] for file in partition.files), "")
        label += f" {printable(folder)}/" if folder else ""
        lines.append(
            f"{part(number)} {partition.records:>13,} {partition.weight:>15,.0f} {stored:>9}  {bar}{label}"
        )
    total = sum(partition.size for partition in manifest.partitions)
    figures = f"imbalance {manifest.imbalance:.4f}"
    figures += "".join(f", {name} {value}" for name, value in measures(manifest).items())
    lines.append(
        f"{output}: {count(manifest.records, 'record')} in {count(len(partitions), 'partition')}, "
        f"{size(total)}, {figures}, {seconds:.1f} s"
    )
    warnings = [f"papar: warning: {text}" for text in manifest.warnings if not was_logged(text)]
    return "\n".join([*warnings, *lines])
