<plugin>
  <prog id="graph_edge" type="input_format" name="Graphs, with the fields vertex_a, vertex_b and perhaps weight.">
    <import package="papar_graph" class="EdgeList"/>
    <arguments>
      <param name="kind" type="String" optional="true" help="edges, matrix_market, metis, dimacs or adjacency."/>
      <param name="sourceColumn" aliases="source" type="String" optional="true" help="A column's name, or its number from 1."/>
      <param name="targetColumn" aliases="target" type="String" optional="true" help="The same."/>
      <param name="weightColumn" aliases="weight" type="String" optional="true" help="The same, an attribute's name, or none."/>
      <param name="isolated" type="boolean" optional="true" help="Whether a line with one id is a vertex."/>
      <param name="symmetric" type="boolean" optional="true" help="Whether each edge stands for its reverse too."/>
      <param name="separator" type="String" optional="true" help="One character, or comma, tab, semicolon, space or pipe."/>
      <param name="hasHeader" aliases="header" type="boolean" optional="true" help="Whether the first row names the columns."/>
      <param name="quote" type="String" optional="true" help="One character, or double, single or none."/>
      <param name="comment" type="String" optional="true" help="The characters that begin a comment, or none."/>
      <param name="skip" type="integer" optional="true" min="0" help="How many lines lie above the edges or their header."/>
      <param name="decimal" type="String" optional="true" help="point or comma."/>
    </arguments>
  </prog>
</plugin>
