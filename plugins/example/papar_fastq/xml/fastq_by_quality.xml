<workflow id="fastq_by_quality" name="Puts pairs whose mates are both good in partition 0, and the rest in 1.">
  <arguments>
    <param name="input_path" type="path" format="fastq" help="The reads: a file or a folder."/>
    <param name="output_path" type="path" help="The folder to publish."/>
    <param name="min_quality" type="float" value="20" help="The least mean Phred score that is good."/>
  </arguments>
  <operators>
    <operator id="group" operator="Group">
      <param name="inputPath" value="$input_path"/>
      <param name="outputPath" value="pairs"/>
      <param name="key" value="pair"/>
      <addon operator="meanQuality" attr="quality"/>
      <addon operator="min" key="pair" value="quality" attr="worse"/>
    </operator>
    <operator id="split" operator="Split">
      <param name="inputPath" value="pairs"/>
      <param name="outputPathList" value="$output_path/good, $output_path/poor"/>
      <param name="key" value="worse"/>
      <param name="policy" value="{&gt;=, $min_quality}, {else}"/>
    </operator>
  </operators>
</workflow>
