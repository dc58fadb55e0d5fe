<workflow id="dbh_cut" name="Degree-based hashing: hashes the end of an edge that has the lower degree.">
  <arguments>
    <param name="input_path" type="path" format="graph_edge" help="The edges: a file, a folder or an earlier output."/>
    <param name="output_path" type="path" help="The folder to publish."/>
    <param name="num_partitions" type="integer" help="How many partitions."/>
  </arguments>
  <operators>
    <operator id="distr" operator="Distribute">
      <param name="inputPath" value="$input_path"/>
      <param name="outputPath" value="$output_path"/>
      <param name="numPartitions" value="$num_partitions"/>
      <param name="policy" value="dbh"/>
    </operator>
  </operators>
</workflow>
