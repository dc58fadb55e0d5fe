<plugin>
  <prog id="fastq" type="input_format" name="FASTQ, with the fields pair, length and qualities.">
    <import package="papar_fastq.fastq" class="Fastq"/>
  </prog>
  <prog id="snake" type="policy" name="Deals entries out there and back again.">
    <import package="papar_fastq.snake" class="Snake"/>
  </prog>
  <prog id="meanQuality" type="addon" name="The mean Phred score of a read.">
    <import package="papar_fastq.quality" class="MeanQuality"/>
    <arguments>
      <param name="value" type="KeyId" default="qualities" help="The qualities, as Phred+33."/>
      <param name="attr" type="String" help="The new attribute's name."/>
    </arguments>
  </prog>
</plugin>
