<workflow id="ne_cut" name="Neighbour expansion with refinement: the fewest replicas.">
  <arguments>
    <param name="input_path" type="path" format="graph_edge" help="The edges: a file, a folder or an earlier output."/>
    <param name="output_path" type="path" help="The folder to publish."/>
    <param name="num_partitions" type="integer" help="How many partitions."/>
    <param name="balance" type="float" value="1.05" help="The most edges of a partition, over the mean."/>
    <param name="seed" type="integer" value="0" help="The same seed gives the same partitions."/>
    <param name="effort" type="float" value="1" help="How long to refine; 0 does not."/>
    <param name="stream_above" type="integer" value="-1" help="Stream the edges between higher degrees; -1 lets --memory decide."/>
  </arguments>
  <operators>
    <operator id="distr" operator="Distribute">
      <param name="inputPath" value="$input_path"/>
      <param name="outputPath" value="$output_path"/>
      <param name="numPartitions" value="$num_partitions"/>
      <param name="policy" value="neighbourExpansion"/>
      <param name="balance" value="$balance"/>
      <param name="seed" value="$seed"/>
      <param name="effort" value="$effort"/>
      <param name="streamAbove" value="$stream_above"/>
    </operator>
  </operators>
</workflow>
