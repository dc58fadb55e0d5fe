<plugin>
  <prog id="fasta" type="input_format" name="FASTA, with the fields seq_start, seq_size, desc_start and desc_size.">
    <import package="papar_blast" class="Fasta"/>
  </prog>
</plugin>
