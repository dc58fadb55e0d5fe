<workflow id="inverted_index" name="Each URL and the HTML files that link to it.">
  <arguments>
    <param name="input_path" type="path" format="passages:links" help="HTML: a file, or a folder of files."/>
    <param name="output_path" type="path" format="rows" help="The folder to publish."/>
    <param name="compress_shuffle" type="boolean" value="false" help="Compress what the ranks send each other."/>
    <param name="num_partitions" type="integer" value="1" help="How many files."/>
  </arguments>
  <operators>
    <operator id="inverted_index" operator="InvertedIndex">
      <param name="inputPath" value="$input_path"/>
      <param name="outputPath" value="results"/>
      <param name="compressShuffle" value="$compress_shuffle"/>
    </operator>
    <operator id="distr" operator="Distribute">
      <param name="inputPath" value="results"/>
      <param name="outputPath" value="$output_path"/>
      <param name="numPartitions" value="$num_partitions"/>
      <param name="policy" value="block"/>
    </operator>
  </operators>
</workflow>
