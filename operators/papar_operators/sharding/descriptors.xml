<plugin>
  <prog id="Shard" type="operator" fallback="true" name="Makes as many partitions as a limit, or Hive's folders, need.">
    <import package="papar_operators" class="Shard"/>
    <arguments>
      <param name="maxRecords" type="integer" min="1" max="1000000000000000" optional="true" help="The most records in a partition."/>
      <param name="maxBytes" type="integer" min="1" max="1000000000000000" optional="true" help="The most bytes in a partition."/>
      <param name="numPartitions" type="integer" min="1" max="100000" optional="true" help="How many even partitions each folder has."/>
      <param name="hive" type="KeyIdList" optional="true" help="The fields to make folders key=value/ of."/>
      <param name="key" type="KeyIdList" optional="true" help="The fields whose records stay together."/>
      <param name="weight" type="ValueId" optional="true" help="The field that numPartitions evens out."/>
    </arguments>
  </prog>
  <prog id="keys" type="policy" fallback="true" name="Keeps each key's records together, and evens out the partitions.">
    <import package="papar_operators" class="Keys"/>
    <arguments>
      <param name="key" type="KeyIdList" help="The fields whose records stay together."/>
      <param name="weight" type="ValueId" optional="true" help="The field to even out; without one, each record counts 1."/>
    </arguments>
  </prog>
  <prog id="ranges" type="policy" fallback="true" name="Cuts the records into contiguous runs of equal weight.">
    <import package="papar_operators" class="Ranges"/>
    <arguments>
      <param name="weight" type="ValueId" help="The field to even out."/>
    </arguments>
  </prog>
</plugin>
