<workflow id="graph_refresh" name="Writes the next generation of a graph's store.">
  <arguments>
    <param name="edges" type="path" format="graph_edge"/>
    <param name="draft" type="path"/>
    <param name="num_partitions" type="integer"/>
    <param name="previous" type="String"/>
    <param name="previous_partitions" type="integer"/>
    <param name="anew" type="boolean"/>
    <param name="balance" type="float"/>
    <param name="max_moved" type="float"/>
    <param name="max_loss" type="float"/>
    <param name="seed" type="integer"/>
  </arguments>
  <operators>
    <operator id="reconcile" operator="ReconcileEdges">
      <param name="inputPath" value="$edges"/>
      <param name="outputPath" value="$draft"/>
      <param name="numPartitions" value="$num_partitions"/>
      <param name="previous" value="$previous"/>
      <param name="previousPartitions" value="$previous_partitions"/>
      <param name="anew" value="$anew"/>
      <param name="balance" value="$balance"/>
      <param name="maxMoved" value="$max_moved"/>
      <param name="maxLoss" value="$max_loss"/>
      <param name="seed" value="$seed"/>
    </operator>
  </operators>
</workflow>
