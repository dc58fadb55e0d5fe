<plugin>
  <prog id="count" type="addon" name="How many records share the key.">
    <import package="papar_operators" class="Count"/>
    <arguments>
      <param name="attr" type="String" help="The new attribute's name."/>
      <param name="key" aliases="keyId" type="KeyIdList" optional="true" help="Without one, all records count."/>
    </arguments>
  </prog>
  <prog id="max" type="addon" name="The greatest value among the records that share the key.">
    <import package="papar_operators" class="Max"/>
    <arguments>
      <param name="attr" type="String" help="The new attribute's name."/>
      <param name="key" aliases="keyId" type="KeyIdList" optional="true" help="Without one, all records count."/>
      <param name="value" aliases="valueId" type="ValueId" help="A numeric field."/>
    </arguments>
  </prog>
  <prog id="min" type="addon" name="The least value among the records that share the key.">
    <import package="papar_operators" class="Min"/>
    <arguments>
      <param name="attr" type="String" help="The new attribute's name."/>
      <param name="key" aliases="keyId" type="KeyIdList" optional="true" help="Without one, all records count."/>
      <param name="value" aliases="valueId" type="ValueId" help="A numeric field."/>
    </arguments>
  </prog>
  <prog id="mean" type="addon" name="The mean value of the records that share the key.">
    <import package="papar_operators" class="Mean"/>
    <arguments>
      <param name="attr" type="String" help="The new attribute's name."/>
      <param name="key" aliases="keyId" type="KeyIdList" optional="true" help="Without one, all records count."/>
      <param name="value" aliases="valueId" type="ValueId" help="A numeric field."/>
    </arguments>
  </prog>
  <prog id="sum" type="addon" name="The total value of the records that share the key.">
    <import package="papar_operators" class="Sum"/>
    <arguments>
      <param name="attr" type="String" help="The new attribute's name."/>
      <param name="key" aliases="keyId" type="KeyIdList" optional="true" help="Without one, all records count."/>
      <param name="value" aliases="valueId" type="ValueId" help="A numeric field."/>
    </arguments>
  </prog>
  <prog id="drop" type="addon" name="Deletes attributes.">
    <import package="papar_operators" class="Drop"/>
    <arguments>
      <param name="attr" type="StringList" help="The attributes or fields to delete."/>
    </arguments>
  </prog>
</plugin>
