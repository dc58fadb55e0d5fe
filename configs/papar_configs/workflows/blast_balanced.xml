<workflow id="blast_balanced" name="Evens out residues: longest first, each to the lightest partition.">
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
      <param name="policy" value="balanced"/>
      <param name="weight" value="seq_size"/>
    </operator>
  </operators>
</workflow>
