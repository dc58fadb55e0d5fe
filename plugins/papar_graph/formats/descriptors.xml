<plugin>
  <prog id="graph_edge" type="input_format" name="Edge lists, with the fields vertex_a, vertex_b and perhaps weight.">
    <import package="papar_graph" class="EdgeList"/>
  </prog>
</plugin>
