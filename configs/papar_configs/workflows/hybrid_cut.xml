<workflow id="hybrid_cut" name="The paper's hybrid-cut: low-degree vertices whole, high-degree ones edge by edge.">
  <arguments>
    <param name="input_path" type="path" format="graph_edge" help="The edges: a file, a folder or an earlier output."/>
    <param name="output_path" type="path" help="The folder to publish."/>
    <param name="num_partitions" type="integer" help="How many partitions."/>
    <param name="threshold" type="integer" value="200" help="The least in-degree that is high."/>
  </arguments>
  <operators>
    <operator id="group" operator="Group">
      <param name="inputPath" value="$input_path"/>
      <param name="outputPath" value="groups" format="pack"/>
      <param name="key" value="vertex_b"/>
      <addon operator="count" key="vertex_b" attr="indegree"/>
    </operator>
    <operator id="split" operator="Split">
      <param name="inputPath" value="$group.outputPath"/>
      <param name="outputPathList" value="split/high, split/low" format="unpack, orig"/>
      <param name="key" value="$group.$indegree"/>
      <param name="policy" value="{&gt;=, $threshold}, {else}"/>
    </operator>
    <operator id="distr" operator="Distribute">
      <param name="inputPath" value="split/"/>
      <param name="outputPath" value="$output_path"/>
      <param name="numPartitions" value="$num_partitions"/>
      <param name="policy" value="graphVertexCut"/>
    </operator>
  </operators>
</workflow>
