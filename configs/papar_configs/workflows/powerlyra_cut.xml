<workflow id="powerlyra_cut" name="PowerLyra's hybrid-cut: hashes the target, or the source if the target's degree is high.">
  <arguments>
    <param name="input_path" type="path" format="graph_edge" help="The edges: a file, a folder or an earlier output."/>
    <param name="output_path" type="path" help="The folder to publish."/>
    <param name="num_partitions" type="integer" help="How many partitions."/>
    <param name="threshold" type="integer" value="200" help="The greatest in-degree that is low."/>
  </arguments>
  <operators>
    <operator id="distr" operator="Distribute">
      <param name="inputPath" value="$input_path"/>
      <param name="outputPath" value="$output_path"/>
      <param name="numPartitions" value="$num_partitions"/>
      <param name="policy" value="powerLyra"/>
      <param name="degree" value="indegree"/>
      <param name="threshold" value="$threshold"/>
      <addon operator="count" key="vertex_b" attr="indegree"/>
    </operator>
  </operators>
</workflow>
