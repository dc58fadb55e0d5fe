<plugin>
  <prog id="binary" type="input_format" name="Records of a fixed size, as an InputData file describes them.">
    <import package="papar_operators" class="Binary"/>
    <arguments><param name="layout" type="InputData"/></arguments>
  </prog>
  <prog id="text" type="input_format" name="Delimited text, as an InputData file describes it.">
    <import package="papar_operators" class="Text"/>
    <arguments><param name="layout" type="InputData"/></arguments>
  </prog>
  <prog id="csv" type="input_format" name="A table with a header row and quoted fields.">
    <import package="papar_operators" class="Csv"/>
    <arguments><param name="layout" type="InputData" optional="true"/></arguments>
  </prog>
  <prog id="rows" type="input_format" name="Results: values between tabs, without a header or quotes.">
    <import package="papar_operators" class="Rows"/>
  </prog>
  <prog id="parquet" type="input_format" name="Apache Parquet.">
    <import package="papar_operators" class="Parquet"/>
  </prog>
</plugin>
