<workflow id="blast_refresh" name="Writes the volumes that a store lacks.">
  <arguments>
    <param name="source" type="path" format="fasta, blastdb, mublastp"/>
    <param name="volumes" type="path"/>
    <param name="previous" type="String"/>
    <param name="damaged" type="String" default=""/>
    <param name="num_partitions" type="integer"/>
    <param name="max_imbalance" type="float"/>
    <param name="max_loss" type="float"/>
    <param name="keep_empty" type="boolean"/>
    <param name="can_mask" type="boolean"/>
    <param name="room" type="integer"/>
    <param name="dry_run" type="boolean"/>
  </arguments>
  <operators>
    <operator id="reconcile" operator="Reconcile">
      <param name="inputPath" value="$source"/>
      <param name="outputPath" value="$volumes"/>
      <param name="previous" value="$previous"/>
      <param name="damaged" value="$damaged"/>
      <param name="numPartitions" value="$num_partitions"/>
      <param name="maxImbalance" value="$max_imbalance"/>
      <param name="allowLoss" value="false"/>
      <param name="maxLoss" value="$max_loss"/>
      <param name="canMask" value="$can_mask"/>
      <param name="room" value="$room"/>
      <param name="dryRun" value="$dry_run"/>
      <param name="keepEmpty" value="$keep_empty"/>
    </operator>
  </operators>
</workflow>
