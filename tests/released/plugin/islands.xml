<workflow id="islands">
  <arguments>
    <param name="input_path" type="path" format="graph_edge"/>
    <param name="output_path" type="path" format="rows"/>
  </arguments>
  <operators>
    <operator id="islands" operator="Islands">
      <param name="inputPath" value="$input_path"/>
      <param name="outputPath" value="$output_path"/>
    </operator>
  </operators>
</workflow>
