<workflow id="surfer_cut" name="Surfer's cut: the most-connected partitions share the fastest links.">
  <arguments>
    <param name="input_path" type="path" format="graph_edge" help="The edges: a file, a folder or an earlier output."/>
    <param name="output_path" type="path" help="The folder to publish."/>
    <param name="num_partitions" type="integer" help="How many partitions."/>
    <param name="machines" type="path" help="The machine graph, as papar graph probe writes it."/>
    <param name="seed" type="integer" value="0" help="The same seed gives the same partitions."/>
  </arguments>
  <operators>
    <operator id="distr" operator="Distribute">
      <param name="inputPath" value="$input_path"/>
      <param name="outputPath" value="$output_path"/>
      <param name="numPartitions" value="$num_partitions"/>
      <param name="policy" value="surfer"/>
      <param name="machines" value="$machines"/>
      <param name="seed" value="$seed"/>
    </operator>
  </operators>
</workflow>
