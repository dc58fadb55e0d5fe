<workflow id="two_hop_friends" name="Each vertex's friends of friends.">
  <arguments>
    <param name="input_path" type="path" format="graph_edge" help="An edge list, or a cut's output."/>
    <param name="output_path" type="path" format="rows" help="The folder to publish."/>
    <param name="undirected" type="boolean" value="false" help="Every edge also runs backwards."/>
    <param name="num_partitions" type="integer" value="1" help="How many files."/>
  </arguments>
  <operators>
    <operator id="two_hop_friends" operator="TwoHopFriends">
      <param name="inputPath" value="$input_path"/>
      <param name="outputPath" value="values"/>
      <param name="undirected" value="$undirected"/>
    </operator>
    <operator id="distr" operator="Distribute">
      <param name="inputPath" value="values"/>
      <param name="outputPath" value="$output_path"/>
      <param name="numPartitions" value="$num_partitions"/>
      <param name="policy" value="block"/>
    </operator>
  </operators>
</workflow>
