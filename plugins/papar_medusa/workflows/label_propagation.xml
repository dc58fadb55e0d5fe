<workflow id="label_propagation" fallback="true" name="Spreads some vertices' labels over the graph.">
  <arguments>
    <param name="input_path" type="path" format="graph_edge" help="An edge list, or a cut's output."/>
    <param name="output_path" type="path" format="rows" help="The folder to publish."/>
    <param name="labels" type="path" help="A vertex and its label on each line."/>
    <param name="iterations" type="integer" value="30" help="How many iterations."/>
    <param name="undirected" type="boolean" value="true" help="Every edge also runs backwards."/>
    <param name="hops" type="integer" value="1" help="Replicate this deep, and exchange once in as many supersteps."/>
    <param name="placement" type="String" value="manifest" help="Where partitions go: manifest or random."/>
    <param name="combining" type="String" value="tree" help="Combine along the machine tree, or only on each rank: tree or local."/>
    <param name="num_partitions" type="integer" value="1" help="How many files."/>
  </arguments>
  <operators>
    <operator id="propagate" operator="LabelPropagation">
      <param name="inputPath" value="$input_path"/>
      <param name="outputPath" value="values"/>
      <param name="labels" value="$labels"/>
      <param name="iterations" value="$iterations"/>
      <param name="undirected" value="$undirected"/>
      <param name="hops" value="$hops"/>
      <param name="placement" value="$placement"/>
      <param name="combining" value="$combining"/>
    </operator>
    <operator id="distr" operator="Distribute">
      <param name="inputPath" value="values"/>
      <param name="outputPath" value="$output_path"/>
      <param name="numPartitions" value="$num_partitions"/>
      <param name="policy" value="block"/>
    </operator>
  </operators>
</workflow>
