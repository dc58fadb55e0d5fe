<plugin>
  <prog id="passages" type="input_format" name="Plain text, with the fields file and offset.">
    <import package="papar_mars" class="Passages"/>
    <arguments>
      <param name="cut" type="String" choices="lines words links" help="What a record holds whole: lines, words or links."/>
    </arguments>
  </prog>
  <prog id="WordCount" type="operator" name="Each word and how often it occurs.">
    <import package="papar_mars" class="WordCount"/>
    <arguments>
      <param name="compressShuffle" type="boolean" default="false" help="Compress what the ranks send each other."/>
    </arguments>
  </prog>
  <prog id="InvertedIndex" type="operator" name="Each URL and the HTML files that link to it.">
    <import package="papar_mars" class="InvertedIndex"/>
    <arguments>
      <param name="compressShuffle" type="boolean" default="false" help="Compress what the ranks send each other."/>
    </arguments>
  </prog>
  <prog id="StringMatch" type="operator" name="Each place where a string occurs: file, byte offset and line.">
    <import package="papar_mars" class="StringMatch"/>
    <arguments>
      <param name="pattern" type="String" help="The string to find."/>
    </arguments>
  </prog>
  <prog id="MatrixMultiply" type="operator" name="The entries of a product of two matrices: row, column and value.">
    <import package="papar_mars" class="MatrixMultiply"/>
    <arguments>
      <param name="right" type="path" help="The right matrix, as text."/>
      <param name="columns" type="StringList" default="" help="The columns to use; by default all numeric ones."/>
    </arguments>
  </prog>
  <prog id="KMeans" type="operator" name="Lloyd's k-means: each cluster, its size and its centre.">
    <import package="papar_mars" class="KMeans"/>
    <arguments>
      <param name="clusters" type="integer" min="1" max="1000000" help="How many clusters."/>
      <param name="iterations" type="integer" default="20" min="1" help="The most iterations."/>
      <param name="start" type="String" default="" help="A file of first centres; by default the first points."/>
      <param name="columns" type="StringList" default="" help="The columns to use; by default all numeric ones."/>
    </arguments>
  </prog>
  <prog id="IntegerCount" type="operator" name="Each integer and how often it occurs.">
    <import package="papar_mars" class="IntegerCount"/>
    <arguments>
      <param name="columns" type="StringList" default="" help="The columns to use; by default all numeric ones."/>
      <param name="compressShuffle" type="boolean" default="false" help="Compress what the ranks send each other."/>
    </arguments>
  </prog>
</plugin>
