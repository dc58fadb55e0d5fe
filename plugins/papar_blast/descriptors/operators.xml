<plugin>
  <prog id="repoint" type="addon" name="Recomputes seq_start and desc_start within each partition.">
    <import package="papar_blast" class="Repoint"/>
  </prog>
  <prog id="BlastSearch" type="operator" internal="true" name="Searches shards with BLAST+ and merges their tables.">
    <import package="papar_blast.searching.table_operator" class="Search"/>
    <arguments>
      <param name="folder" type="String" help="Where the shards are."/>
      <param name="program" type="String" help="blastp, blastn, blastx, tblastn or tblastx."/>
      <param name="query" type="String" help="The FASTA file of queries."/>
      <param name="options" type="String" help="BLAST's options, as a JSON list."/>
    </arguments>
  </prog>
  <prog id="SearchPieces" type="operator" internal="true" name="The work of papar blast search.">
    <import package="papar_blast.searching.pieces" class="SearchPieces"/>
    <arguments>
      <param name="program" type="SearchProgram" help="What searches."/>
      <param name="order" type="String" help="The file that lists the pieces."/>
    </arguments>
  </prog>
  <prog id="Reconcile" type="operator" internal="true" name="The work of papar blast refresh.">
    <import package="papar_blast.refreshing.reconcile" class="Reconcile"/>
    <arguments>
      <param name="previous" type="String" help="The store's generation, or nothing."/>
      <param name="damaged" type="String" optional="true" help="Its damaged files, between spaces."/>
      <param name="numPartitions" type="integer" min="1" max="100000" help="How many partitions."/>
      <param name="maxImbalance" type="float" min="1" help="Past it, sequences move."/>
      <param name="allowLoss" type="boolean" help="Whether any share of the sequences may be gone."/>
      <param name="maxLoss" type="float" optional="true" min="0" max="1" help="Otherwise, what share; by default half."/>
      <param name="canMask" type="boolean" optional="true" help="Whether a volume that has lost sequences may be kept."/>
      <param name="room" type="integer" optional="true" min="0" help="How many residues a partition may hold."/>
      <param name="dryRun" type="boolean" optional="true" help="Whether to output only a sample."/>
      <param name="keepEmpty" type="boolean" help="Whether sequences without residues count."/>
    </arguments>
  </prog>
</plugin>
