<workflow id="ranked">
  <arguments>
    <param name="input_path" type="path" format="graph_edge"/>
    <param name="output_path" type="path"/>
    <param name="engine" type="integer" value="2" help="A name that an option has taken since."/>
  </arguments>
  <operators>
    <operator id="rank" operator="Ranked">
      <param name="inputPath" value="$input_path"/>
      <param name="outputPath" value="ranked"/>
      <param name="key" value="vertex_b"/>
    </operator>
    <operator id="group" operator="Group">
      <param name="inputPath" value="ranked"/>
      <param name="outputPath" value="grouped" format="pack"/>
      <param name="key" value="vertex_b"/>
    </operator>
    <operator id="distr" operator="Distribute">
      <param name="inputPath" value="grouped"/>
      <param name="outputPath" value="$output_path"/>
      <param name="policy" value="byTarget"/>
      <param name="numPartitions" value="$engine"/>
    </operator>
  </operators>
</workflow>
