<workflow id="graph_export" name="Writes each partition of a cut, with its halo, as NumPy's arrays.">
  <arguments>
    <param name="cut" type="path" format="graph_edge"/>
    <param name="output" type="path" format="graph_npz"/>
    <param name="hops" type="integer" value="1"/>
    <param name="features" type="String" value=""/>
    <param name="key" type="String" value=""/>
    <param name="undirected" type="boolean" value="false"/>
  </arguments>
  <operators>
    <operator id="export" operator="ExportHalos">
      <param name="inputPath" value="$cut"/>
      <param name="outputPath" value="$output"/>
      <param name="cut" value="$cut"/>
      <param name="hops" value="$hops"/>
      <param name="features" value="$features"/>
      <param name="vertexKey" value="$key"/>
      <param name="undirected" value="$undirected"/>
    </operator>
  </operators>
</workflow>
