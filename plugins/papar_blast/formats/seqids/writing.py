"""The headers of a volume that is written from FASTA with parsed ids."""

from papar_blast.formats.seqids.deflines import FastaDeflines
from papar_blast.formats.seqids.items import IdError
from papar_blast.formats.seqids.taxids import Taxids
from papar_flows.api import Partition, Payload, Records

_TAXIDS = "taxids"


def headers(
    partition: Partition, records: Records, titles: Payload, dbtype: str, source: str
) -> Payload:
    """From the records' FASTA headers, with the taxids that were prepared from ``source``."""
    if _TAXIDS not in partition.state:
        partition.state[_TAXIDS] = Taxids(source, partition.scratch)
    try:
        deflines = FastaDeflines(titles)
        ids = deflines.ids(dbtype, exact=True)
    except IdError as error:
        raise partition.error(records, error.record, error.cause) from None
    return deflines.headers(ids, partition.state[_TAXIDS].of(deflines, ids).clip(0))
