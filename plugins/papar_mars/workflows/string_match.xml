<workflow id="string_match" name="Each place where a string occurs: file, byte offset and line.">
  <arguments>
    <param name="input_path" type="path" format="passages:lines" help="Text: a file, or a folder of files."/>
    <param name="output_path" type="path" format="rows" help="The folder to publish."/>
    <param name="pattern" type="String" help="The string to find."/>
    <param name="num_partitions" type="integer" value="1" help="How many files."/>
  </arguments>
  <operators>
    <operator id="string_match" operator="StringMatch">
      <param name="inputPath" value="$input_path"/>
      <param name="outputPath" value="results"/>
      <param name="pattern" value="$pattern"/>
    </operator>
    <operator id="distr" operator="Distribute">
      <param name="inputPath" value="results"/>
      <param name="outputPath" value="$output_path"/>
      <param name="numPartitions" value="$num_partitions"/>
      <param name="policy" value="block"/>
    </operator>
  </operators>
</workflow>
