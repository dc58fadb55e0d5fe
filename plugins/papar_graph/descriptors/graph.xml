<plugin>
  <prog id="Probe" type="operator" internal="true" name="Measures the bandwidth between the ranks' hosts.">
    <import package="papar_graph.surfer.probing" class="Probe"/>
  </prog>
  <prog id="replication" type="measure" name="The replication factor of an output that has vertex_a and vertex_b.">
    <import package="papar_graph" class="Replication"/>
  </prog>
</plugin>
