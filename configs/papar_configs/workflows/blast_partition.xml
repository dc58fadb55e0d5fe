<workflow id="blast_partition" name="Sorts sequences by length and deals them out in turn.">
  <arguments>
    <param name="input_path" type="path" format="fasta, blastdb, mublastp"
           help="The sequences: FASTA, a database by its name, or an earlier output."/>
    <param name="output_path" type="path" help="The folder to publish."/>
    <param name="num_partitions" type="integer" help="How many partitions."/>
  </arguments>
  <operators>
    <operator id="sort" operator="Sort">
      <param name="inputPath" value="$input_path"/>
      <param name="outputPath" value="sorted"/>
      <param name="key" value="seq_size"/>
    </operator>
    <operator id="distr" operator="Distribute">
      <param name="inputPath" value="$sort.outputPath"/>
      <param name="outputPath" value="$output_path"/>
      <param name="numPartitions" value="$num_partitions"/>
      <param name="policy" value="cyclic"/>
    </operator>
  </operators>
</workflow>
