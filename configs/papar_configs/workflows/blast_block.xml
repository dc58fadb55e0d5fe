<workflow id="blast_block" name="Cuts sequences into contiguous runs, in their own order.">
  <arguments>
    <param name="input_path" type="path" format="fasta, blastdb, mublastp"
           help="The sequences: FASTA, a database by its name, or an earlier output."/>
    <param name="output_path" type="path" help="The folder to publish."/>
    <param name="num_partitions" type="integer" help="How many partitions."/>
  </arguments>
  <operators>
    <operator id="distr" operator="Distribute">
      <param name="inputPath" value="$input_path"/>
      <param name="outputPath" value="$output_path"/>
      <param name="numPartitions" value="$num_partitions"/>
      <param name="policy" value="block"/>
    </operator>
  </operators>
</workflow>
