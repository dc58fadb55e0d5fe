<plugin>
  <prog id="PageRank" type="operator" name="Each vertex's PageRank.">
    <import package="papar_medusa" class="PageRank"/>
    <arguments>
      <param name="iterations" type="integer" default="100" min="0" help="How many iterations."/>
      <param name="damping" type="float" default="0.85" min="0" max="1" help="The chance of following an edge."/>
      <param name="undirected" type="boolean" default="false" help="Every edge also runs backwards."/>
      <param name="hops" type="integer" default="1" min="1" max="64" help="Replicate this deep, and exchange once in as many supersteps."/>
      <param name="placement" type="String" default="manifest" choices="manifest random" help="Where partitions go: manifest or random."/>
      <param name="combining" type="String" default="tree" choices="tree local" help="Combine along the machine tree, or only on each rank: tree or local."/>
    </arguments>
  </prog>
  <prog id="PersonalisedPageRank" type="operator" fallback="true" name="Each vertex's PageRank, as seen from each of some sources.">
    <import package="papar_medusa" class="PersonalisedPageRank"/>
    <arguments>
      <param name="sources" type="StringList" help="The vertices to which walks return."/>
      <param name="iterations" type="integer" default="100" min="0" help="How many iterations."/>
      <param name="damping" type="float" default="0.85" min="0" max="1" help="The chance of following an edge."/>
      <param name="undirected" type="boolean" default="false" help="Every edge also runs backwards."/>
      <param name="hops" type="integer" default="1" min="1" max="64" help="Replicate this deep, and exchange once in as many supersteps."/>
      <param name="placement" type="String" default="manifest" choices="manifest random" help="Where partitions go: manifest or random."/>
      <param name="combining" type="String" default="tree" choices="tree local" help="Combine along the machine tree, or only on each rank: tree or local."/>
    </arguments>
  </prog>
  <prog id="LabelPropagation" type="operator" fallback="true" name="Spreads some vertices' labels over the graph.">
    <import package="papar_medusa" class="LabelPropagation"/>
    <arguments>
      <param name="labels" type="path" help="A vertex and its label on each line."/>
      <param name="iterations" type="integer" default="30" min="0" help="How many iterations."/>
      <param name="undirected" type="boolean" default="true" help="Every edge also runs backwards."/>
      <param name="hops" type="integer" default="1" min="1" max="64" help="Replicate this deep, and exchange once in as many supersteps."/>
      <param name="placement" type="String" default="manifest" choices="manifest random" help="Where partitions go: manifest or random."/>
      <param name="combining" type="String" default="tree" choices="tree local" help="Combine along the machine tree, or only on each rank: tree or local."/>
    </arguments>
  </prog>
  <prog id="Bfs" type="operator" name="How many edges each vertex is from a source.">
    <import package="papar_medusa" class="Bfs"/>
    <arguments>
      <param name="source" type="String" help="The vertex to start from."/>
      <param name="undirected" type="boolean" default="false" help="Every edge also runs backwards."/>
      <param name="queue" type="boolean" default="true" help="Only vertices that have changed are active."/>
      <param name="hops" type="integer" default="1" min="1" max="64" help="Replicate this deep, and exchange once in as many supersteps."/>
      <param name="placement" type="String" default="manifest" choices="manifest random" help="Where partitions go: manifest or random."/>
      <param name="combining" type="String" default="tree" choices="tree local" help="Combine along the machine tree, or only on each rank: tree or local."/>
    </arguments>
  </prog>
  <prog id="Sssp" type="operator" name="How far each vertex is from a source, by the edges' weights.">
    <import package="papar_medusa" class="Sssp"/>
    <arguments>
      <param name="source" type="String" help="The vertex to start from."/>
      <param name="undirected" type="boolean" default="false" help="Every edge also runs backwards."/>
      <param name="queue" type="boolean" default="true" help="Only vertices that have changed are active."/>
      <param name="hops" type="integer" default="1" min="1" max="64" help="Replicate this deep, and exchange once in as many supersteps."/>
      <param name="placement" type="String" default="manifest" choices="manifest random" help="Where partitions go: manifest or random."/>
      <param name="combining" type="String" default="tree" choices="tree local" help="Combine along the machine tree, or only on each rank: tree or local."/>
    </arguments>
  </prog>
  <prog id="Components" type="operator" name="The first vertex of each vertex's weakly connected component.">
    <import package="papar_medusa" class="Components"/>
    <arguments>
      <param name="queue" type="boolean" default="true" help="Only vertices that have changed are active."/>
      <param name="hops" type="integer" default="1" min="1" max="64" help="Replicate this deep, and exchange once in as many supersteps."/>
      <param name="placement" type="String" default="manifest" choices="manifest random" help="Where partitions go: manifest or random."/>
      <param name="combining" type="String" default="tree" choices="tree local" help="Combine along the machine tree, or only on each rank: tree or local."/>
    </arguments>
  </prog>
  <prog id="Matching" type="operator" name="Each vertex's partner in a maximal matching, or -1.">
    <import package="papar_medusa" class="Matching"/>
    <arguments>
      <param name="hops" type="integer" default="1" min="1" max="64" help="Replicate this deep, and exchange once in as many supersteps."/>
      <param name="placement" type="String" default="manifest" choices="manifest random" help="Where partitions go: manifest or random."/>
      <param name="combining" type="String" default="tree" choices="tree local" help="Combine along the machine tree, or only on each rank: tree or local."/>
    </arguments>
  </prog>
  <prog id="TwoHopFriends" type="operator" name="Each vertex's friends of friends.">
    <import package="papar_medusa" class="TwoHopFriends"/>
    <arguments>
      <param name="undirected" type="boolean" default="false" help="Every edge also runs backwards."/>
    </arguments>
  </prog>
</plugin>
