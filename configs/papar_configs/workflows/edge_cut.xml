<workflow id="edge_cut" name="Hashes each edge's target, so that a vertex keeps all its in-edges.">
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
      <param name="policy" value="hash"/>
      <param name="key" value="vertex_b"/>
    </operator>
  </operators>
</workflow>
