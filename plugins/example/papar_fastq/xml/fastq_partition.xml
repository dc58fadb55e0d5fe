<workflow id="fastq_partition" name="Evens out bases, and keeps read pairs together.">
  <arguments>
    <param name="input_path" type="path" format="fastq" help="The reads: a file or a folder."/>
    <param name="output_path" type="path" help="The folder to publish."/>
    <param name="num_partitions" type="integer" help="How many partitions."/>
  </arguments>
  <operators>
    <operator id="group" operator="Group">
      <param name="inputPath" value="$input_path"/>
      <param name="outputPath" value="pairs" format="pack"/>
      <param name="key" value="pair"/>
      <addon operator="sum" key="pair" value="length" attr="bases"/>
    </operator>
    <operator id="sort" operator="Sort">
      <param name="inputPath" value="pairs"/>
      <param name="outputPath" value="sorted"/>
      <param name="key" value="bases"/>
      <param name="ascending" value="false"/>
    </operator>
    <operator id="distr" operator="Distribute">
      <param name="inputPath" value="sorted"/>
      <param name="outputPath" value="$output_path"/>
      <param name="policy" value="snake"/>
      <param name="numPartitions" value="$num_partitions"/>
    </operator>
  </operators>
</workflow>
