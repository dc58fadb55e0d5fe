<plugin>
  <prog id="fasta" type="input_format" name="FASTA, with the fields seq_start, seq_size, desc_start and desc_size.">
    <import package="papar_blast" class="Fasta"/>
    <arguments>
      <param name="dbtype" type="String" optional="true" help="prot or nucl; by default detected."/>
      <param name="volumeBytes" type="integer" optional="true" min="1000" max="2000000000" help="Where a volume ends; by default 1,000,000,000."/>
      <param name="tag" type="String" optional="true" help="Set by papar blast refresh, to name a generation's volumes."/>
      <param name="parseSeqids" type="boolean" optional="true" optionFor="blastdb" help="Index the ids, as makeblastdb -parse_seqids does."/>
      <param name="taxidMap" type="String" optional="true" optionFor="blastdb" help="A file with an id and its taxid on each line; or OX= to take taxids from UniProt's titles."/>
    </arguments>
  </prog>
  <prog id="blastdb" type="input_format" name="NCBI BLAST databases, by the name that -db takes.">
    <import package="papar_blast" class="BlastDb"/>
    <arguments>
      <param name="dbtype" type="String" optional="true" help="prot or nucl; by default detected."/>
      <param name="volumeBytes" type="integer" optional="true" min="1000" max="2000000000" help="Where a volume ends; by default 1,000,000,000."/>
      <param name="tag" type="String" optional="true" help="Set by papar blast refresh, to name a generation's volumes."/>
    </arguments>
  </prog>
  <prog id="mublastp" type="input_format" name="muBLASTP databases.">
    <import package="papar_blast" class="MuBlastp"/>
    <arguments>
      <param name="dbtype" type="String" optional="true" help="prot or nucl; by default detected."/>
      <param name="volumeBytes" type="integer" optional="true" min="1000" max="2000000000" help="Where a volume ends; by default 1,000,000,000."/>
      <param name="tag" type="String" optional="true" help="Set by papar blast refresh, to name a generation's volumes."/>
    </arguments>
  </prog>
</plugin>
