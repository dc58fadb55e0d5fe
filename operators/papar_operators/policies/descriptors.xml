<plugin>
  <prog id="cyclic" aliases="roundRobin" type="policy" name="Deals entries out in turn.">
    <import package="papar_operators" class="Cyclic"/>
  </prog>
  <prog id="block" type="policy" name="Cuts the entries into contiguous runs of equal number.">
    <import package="papar_operators" class="Block"/>
  </prog>
  <prog id="graphVertexCut" type="policy" name="Deals entries out in turn, from partition 0 for each input.">
    <import package="papar_operators" class="GraphVertexCut"/>
  </prog>
  <prog id="hash" type="policy" name="Places each entry by a fixed hash of its key.">
    <import package="papar_operators" class="Hash"/>
    <arguments>
      <param name="key" aliases="keyId" type="KeyId" help="The field to hash."/>
    </arguments>
  </prog>
  <prog id="balanced" type="policy" name="Gives the heaviest entries first, each to the lightest partition.">
    <import package="papar_operators" class="Balanced"/>
    <arguments>
      <param name="weight" type="ValueId" optional="true" help="The field to balance; by default the format's measure of work."/>
    </arguments>
  </prog>
  <prog id="conditions" type="split_policy" name="Sends a record to the first condition that it meets.">
    <import package="papar_operators" class="Conditions"/>
    <arguments>
      <param name="conditions" type="String" help="Such as {&lt;, 100},{&lt;=, 500},{else}."/>
    </arguments>
  </prog>
</plugin>
