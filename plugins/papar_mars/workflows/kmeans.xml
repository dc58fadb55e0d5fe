<workflow id="kmeans" name="Lloyd's k-means: each cluster, its size and its centre.">
  <arguments>
    <param name="input_path" type="path" format="csv" help="A table of numbers: CSV, Parquet or any other format."/>
    <param name="output_path" type="path" format="rows" help="The folder to publish."/>
    <param name="clusters" type="integer" help="How many clusters."/>
    <param name="iterations" type="integer" value="20" help="The most iterations."/>
    <param name="start" type="String" value="" help="A file of first centres; by default the first points."/>
    <param name="columns" type="StringList" value="" help="The columns to use; by default all numeric ones."/>
    <param name="num_partitions" type="integer" value="1" help="How many files."/>
  </arguments>
  <operators>
    <operator id="kmeans" operator="KMeans">
      <param name="inputPath" value="$input_path"/>
      <param name="outputPath" value="results"/>
      <param name="clusters" value="$clusters"/>
      <param name="iterations" value="$iterations"/>
      <param name="start" value="$start"/>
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
