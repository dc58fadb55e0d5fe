<workflow id="min_cut" fallback="true" name="Gives each vertex one partition, and cuts few edges.">
  <arguments>
    <param name="input_path" type="path" format="graph_edge" help="The edges: a file, a folder or an earlier output."/>
    <param name="output_path" type="path" help="The folder to publish."/>
    <param name="num_partitions" type="integer" help="How many partitions."/>
    <param name="balance" type="float" value="1.03" help="The heaviest partition, over the mean."/>
    <param name="balance_by" type="String" value="vertices" help="What a partition weighs: its vertices or its edges."/>
    <param name="vertex_weights" type="String" value="" help="Or a file of vertices, such as those to train on, perhaps with weights."/>
    <param name="key" type="String" value="" help="If that is Parquet: its column of vertices."/>
    <param name="partitioner" type="String" value="auto" help="mtkahypar or metis; auto takes the first that is installed."/>
    <param name="seed" type="integer" value="0" help="The same seed gives the same partitions."/>
  </arguments>
  <operators>
    <operator id="cut" operator="MinCut">
      <param name="inputPath" value="$input_path"/>
      <param name="outputPath" value="$output_path"/>
      <param name="numPartitions" value="$num_partitions"/>
      <param name="balance" value="$balance"/>
      <param name="balanceBy" value="$balance_by"/>
      <param name="vertexWeights" value="$vertex_weights"/>
      <param name="vertexKey" value="$key"/>
      <param name="partitioner" value="$partitioner"/>
      <param name="seed" value="$seed"/>
    </operator>
  </operators>
</workflow>
