<plugin>
  <prog id="blastp" type="search_program" name="BLAST+: proteins against proteins.">
    <import package="papar_blast.searching.programs.blast" class="Blastp"/>
  </prog>
  <prog id="blastn" type="search_program" name="BLAST+: nucleotides against nucleotides.">
    <import package="papar_blast.searching.programs.blast" class="Blastn"/>
  </prog>
  <prog id="blastx" type="search_program" name="BLAST+: translated nucleotides against proteins.">
    <import package="papar_blast.searching.programs.blast" class="Blastx"/>
  </prog>
  <prog id="tblastn" type="search_program" name="BLAST+: proteins against translated nucleotides.">
    <import package="papar_blast.searching.programs.blast" class="Tblastn"/>
  </prog>
  <prog id="tblastx" type="search_program" name="BLAST+: nucleotides against nucleotides, both translated.">
    <import package="papar_blast.searching.programs.blast" class="Tblastx"/>
  </prog>
  <prog id="diamond" type="search_program" name="DIAMOND: proteins or translated nucleotides against proteins.">
    <import package="papar_blast.searching.programs.diamond" class="Diamond"/>
    <arguments>
      <param name="mode" type="String" choices="blastp blastx" default="blastp" help="DIAMOND's command."/>
    </arguments>
  </prog>
  <prog id="phmmer" type="search_program" name="HMMER: proteins against proteins.">
    <import package="papar_blast.searching.programs.phmmer" class="Phmmer"/>
    <arguments>
      <param name="table" type="String" choices="tblout domtblout pfamtblout" default="tblout" help="Which of phmmer's tables to write."/>
    </arguments>
  </prog>
</plugin>
