<workflow id="hdrf_cut" name="HDRF: streams edges to where their ends are, with memory by vertices.">
  <arguments>
    <param name="input_path" type="path" format="graph_edge" help="The edges: a file, a folder or an earlier output."/>
    <param name="output_path" type="path" help="The folder to publish."/>
    <param name="num_partitions" type="integer" help="How many partitions."/>
    <param name="balance" type="float" value="1.05" help="The most edges of a partition, over the mean."/>
    <param name="seed" type="integer" value="0" help="The same seed gives the same partitions."/>
  </arguments>
  <operators>
    <operator id="distr" operator="Distribute">
      <param name="inputPath" value="$input_path"/>
      <param name="outputPath" value="$output_path"/>
      <param name="numPartitions" value="$num_partitions"/>
      <param name="policy" value="hdrf"/>
      <param name="balance" value="$balance"/>
      <param name="seed" value="$seed"/>
    </operator>
  </operators>
</workflow>
