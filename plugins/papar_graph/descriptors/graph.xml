<plugin>
  <prog id="Probe" type="operator" internal="true" name="Measures the bandwidth between the ranks' hosts.">
    <import package="papar_graph.surfer.probing" class="Probe"/>
  </prog>
  <prog id="MinCut" type="operator" fallback="true" name="Partitions the vertices of a graph; each edge goes with its target.">
    <import package="papar_graph.mincut.operator" class="MinCut"/>
    <arguments>
      <param name="numPartitions" type="integer" min="1" max="100000" help="How many partitions."/>
      <param name="balance" type="float" default="1.03" min="1" help="The heaviest partition, over the mean."/>
      <param name="balanceBy" type="String" default="vertices" choices="vertices edges" help="What a partition weighs."/>
      <param name="vertexWeights" type="String" optional="true" help="Or a file of vertices, perhaps with weights."/>
      <param name="vertexKey" type="String" optional="true" help="If that is Parquet: its column of vertices."/>
      <param name="partitioner" type="String" default="auto" choices="auto mtkahypar metis" help="The library."/>
      <param name="seed" type="integer" default="0" min="0" max="2147483647" help="For the library."/>
    </arguments>
  </prog>
  <prog id="ExportHalos" type="operator" internal="true" name="Gives each partition of a cut its halo.">
    <import package="papar_graph.exporting.operator" class="Export"/>
    <arguments>
      <param name="cut" type="String" help="The input's folder."/>
      <param name="hops" type="integer" default="1" min="1" help="How deep a halo is."/>
      <param name="features" type="String" optional="true" help="A row for each vertex."/>
      <param name="vertexKey" type="String" optional="true" help="If that is Parquet: its column of vertices."/>
      <param name="undirected" type="boolean" default="false" help="Every edge also runs backwards."/>
    </arguments>
  </prog>
  <prog id="ReconcileEdges" type="operator" internal="true" name="Places a graph's edges where a store has them.">
    <import package="papar_graph.refreshing.operator" class="Reconcile"/>
    <arguments>
      <param name="numPartitions" type="integer" min="1" help="How many partitions."/>
      <param name="previous" type="String" optional="true" help="The generation before."/>
      <param name="previousPartitions" type="integer" help="How many that has."/>
      <param name="anew" type="boolean" help="Whether to make a new cut."/>
      <param name="balance" type="float" help="The most edges of a partition, over the mean."/>
      <param name="maxMoved" type="float" help="The share of the edges that may move."/>
      <param name="maxLoss" type="float" help="The share of the edges that may go."/>
      <param name="seed" type="integer" help="Chooses among equally good moves."/>
    </arguments>
  </prog>
  <prog id="graph_npz" type="input_format" internal="true" name="What papar graph export writes.">
    <import package="papar_graph.exporting.arrays" class="GraphArrays"/>
  </prog>
  <prog id="replication" type="measure" name="The replication factor of an output that has vertex_a and vertex_b.">
    <import package="papar_graph" class="Replication"/>
  </prog>
</plugin>
