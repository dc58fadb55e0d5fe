<workflow id="personalised_pagerank" fallback="true" name="Each vertex's PageRank, as seen from each of some sources.">
  <arguments>
    <param name="input_path" type="path" format="graph_edge" help="An edge list, or a cut's output."/>
    <param name="output_path" type="path" format="rows" help="The folder to publish."/>
    <param name="sources" type="StringList" help="The vertices to which walks return, up to 64."/>
    <param name="iterations" type="integer" value="100" help="How many iterations."/>
    <param name="damping" type="float" value="0.85" help="The chance of following an edge."/>
    <param name="undirected" type="boolean" value="false" help="Every edge also runs backwards."/>
    <param name="hops" type="integer" value="1" help="Replicate this deep, and exchange once in as many supersteps."/>
    <param name="placement" type="String" value="manifest" help="Where partitions go: manifest or random."/>
    <param name="combining" type="String" value="tree" help="Combine along the machine tree, or only on each rank: tree or local."/>
    <param name="num_partitions" type="integer" value="1" help="How many files."/>
  </arguments>
  <operators>
    <operator id="pagerank" operator="PersonalisedPageRank">
      <param name="inputPath" value="$input_path"/>
      <param name="outputPath" value="values"/>
      <param name="sources" value="$sources"/>
      <param name="iterations" value="$iterations"/>
      <param name="damping" value="$damping"/>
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
