"""An add-on."""

import numpy as np

from papar_flows.api import AddOn, Array, Records, columns

_PHRED_OFFSET = ord("!")


class MeanQuality(AddOn):
    """The mean Phred score of a read; 0 for one without bases."""

    value: str
    attr: str

    def compute(self, records: Records) -> Array:
        offsets, letters = columns.text_buffers(records[self.value])
        totals = np.diff(
            columns.offsets_of(letters[offsets[0] : offsets[-1]])[offsets - offsets[0]]
        )
        return np.asarray(
            (totals - _PHRED_OFFSET * np.diff(offsets)) / np.maximum(np.diff(offsets), 1)
        )
