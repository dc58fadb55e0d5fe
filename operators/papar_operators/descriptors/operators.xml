<plugin>
  <prog id="Sort" type="operator" name="Orders records by one or more keys; ties keep their order.">
    <import package="papar_operators" class="Sort"/>
    <arguments>
      <param name="key" aliases="keyId" type="KeyIdList" help="The fields to sort by."/>
      <param name="ascending" type="BooleanList" optional="true" help="For all keys, or for each. True if not given."/>
      <param name="flag" type="IntegerList" optional="true" help="The same: -1 is ascending, 1 descending."/>
    </arguments>
  </prog>
  <prog id="Group" type="operator" name="Brings records with the same key together, in key order.">
    <import package="papar_operators" class="Group"/>
    <arguments>
      <param name="key" aliases="keyId" type="KeyIdList" help="The fields to group by."/>
    </arguments>
  </prog>
  <prog id="Split" type="operator" name="Sends each record to one of several outputs.">
    <import package="papar_operators" class="Split"/>
    <arguments>
      <param name="key" aliases="keyId" type="KeyId" help="The field that decides."/>
      <param name="policy" aliases="splitPolicy" type="SplitPolicy" inline="conditions"
             help="Conditions such as {&gt;=, 200},{else}, or a split policy's name."/>
    </arguments>
  </prog>
  <prog id="Distribute" type="operator" name="Places records in partitions by a policy.">
    <import package="papar_operators" class="Distribute"/>
    <arguments>
      <param name="policy" aliases="distrPolicy" type="DistrPolicy" help="The policy. Its parameters go beside this one."/>
      <param name="numPartitions" type="integer" min="1" max="100000" help="How many partitions."/>
    </arguments>
  </prog>
  <prog id="orig" type="format_operator" name="Leaves the output in the input's shape.">
    <import package="papar_operators" class="Orig"/>
  </prog>
  <prog id="pack" type="format_operator" name="Makes one entry of each run of records with the same key.">
    <import package="papar_operators" class="Pack"/>
  </prog>
  <prog id="unpack" type="format_operator" name="Makes each record an entry again.">
    <import package="papar_operators" class="Unpack"/>
  </prog>
</plugin>
