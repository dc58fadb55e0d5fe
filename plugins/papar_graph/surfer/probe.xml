<workflow id="probe" name="Measures the bandwidth between hosts.">
  <arguments>
    <param name="input_path" type="path" format="graph_edge"/>
    <param name="output_path" type="path"/>
  </arguments>
  <operators>
    <operator id="probe" operator="Probe">
      <param name="inputPath" value="$input_path"/>
      <param name="outputPath" value="$output_path"/>
    </operator>
  </operators>
</workflow>
