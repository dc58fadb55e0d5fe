<plugin>
  <prog id="graph_edge" type="input_format" name="Edge lists, with the fields vertex_a, vertex_b and perhaps weight.">
    <import package="papar_graph" class="EdgeList"/>
  </prog>
  <prog id="powerLyra" type="policy" name="Hashes an edge's target, or its source if the target's degree is high.">
    <import package="papar_graph" class="PowerLyra"/>
    <arguments>
      <param name="degree" type="ValueId" help="The attribute that holds the target's in-degree."/>
      <param name="threshold" type="integer" default="200" min="0" help="Degrees above it are high."/>
    </arguments>
  </prog>
  <prog id="replication" type="measure" name="The replication factor of an output that has vertex_a and vertex_b.">
    <import package="papar_graph" class="Replication"/>
  </prog>
</plugin>
