<workflow id="matrix_multiply" name="The entries of a product of two matrices: row, column and value.">
  <arguments>
    <param name="input_path" type="path" format="csv" help="A table of numbers: CSV, Parquet or any other format."/>
    <param name="output_path" type="path" format="rows" help="The folder to publish."/>
    <param name="right" type="path" help="The right matrix, as text."/>
    <param name="columns" type="StringList" value="" help="The columns to use; by default all numeric ones."/>
    <param name="num_partitions" type="integer" value="1" help="How many files."/>
  </arguments>
  <operators>
    <operator id="matrix_multiply" operator="MatrixMultiply">
      <param name="inputPath" value="$input_path"/>
      <param name="outputPath" value="results"/>
      <param name="right" value="$right"/>
      <param name="columns" value="$columns"/>
    </operator>
    <operator id="distr" operator="Distribute">
      <param name="inputPath" value="results"/>
      <param name="outputPath" value="$output_path"/>
      <param name="numPartitions" value="$num_partitions"/>
      <param name="policy" value="block"/>
    </operator>
  </operators>
</workflow>
