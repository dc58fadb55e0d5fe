<plugin>
  <prog id="powerLyra" type="policy" name="Hashes an edge's target, or its source if the target's degree is high.">
    <import package="papar_graph" class="PowerLyra"/>
    <arguments>
      <param name="degree" type="ValueId" help="The attribute that holds the target's in-degree."/>
      <param name="threshold" type="integer" default="200" min="0" help="Degrees above it are high."/>
    </arguments>
  </prog>
  <prog id="dbh" type="policy" name="Degree-based hashing: hashes the end of an edge that has the lower degree.">
    <import package="papar_graph" class="Dbh"/>
  </prog>
  <prog id="hdrf" type="policy" name="Streams edges to where their ends are, replicating high degrees first.">
    <import package="papar_graph" class="Hdrf"/>
    <arguments>
      <param name="balance" type="float" default="1.05" min="1" help="The most edges of a partition, over the mean."/>
      <param name="seed" type="integer" default="0" min="0" max="2147483647" help="Chooses the order of the stream."/>
    </arguments>
  </prog>
  <prog id="neighbourExpansion" aliases="ne" type="policy" name="Grows one partition at a time, then moves edges to remove replicas.">
    <import package="papar_graph" class="NeighbourExpansion"/>
    <arguments>
      <param name="balance" type="float" default="1.05" min="1" help="The most edges of a partition, over the mean."/>
      <param name="seed" type="integer" default="0" min="0" max="2147483647" help="Chooses among equally good moves."/>
      <param name="effort" type="float" default="1" min="0" max="1000" help="How long to refine; 0 does not."/>
      <param name="streamAbove" type="integer" default="-1" min="-1"
             help="Edges between vertices of higher degrees are streamed; -1 lets the memory decide."/>
    </arguments>
  </prog>
  <prog id="surfer" type="policy" name="Bisects the graph and the machines together.">
    <import package="papar_graph" class="Surfer"/>
    <arguments>
      <param name="machines" type="path" help="The machine graph."/>
      <param name="seed" type="integer" default="0" min="0" max="2147483647" help="For METIS."/>
    </arguments>
  </prog>
</plugin>
