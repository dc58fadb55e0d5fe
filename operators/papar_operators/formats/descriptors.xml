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
    <arguments>
      <param name="layout" type="InputData" optional="true"/>
      <param name="separator" type="String" optional="true" help="One character, or comma, tab, semicolon, space or pipe."/>
      <param name="hasHeader" aliases="header" type="boolean" optional="true" help="Whether the first row names the columns."/>
      <param name="quote" type="String" optional="true" help="One character, or double, single or none."/>
      <param name="comment" type="String" optional="true" help="What a line begins with that is no record, or none."/>
      <param name="skip" type="integer" optional="true" min="0" help="How many lines lie above the table."/>
      <param name="decimal" type="String" optional="true" help="point or comma."/>
      <param name="types" type="String" optional="true" help="NAME:TYPE,... with string, integer, unsigned or float."/>
      <param name="trailing" type="boolean" optional="true" help="Whether a record may end in one more separator."/>
    </arguments>
  </prog>
  <prog id="jsonl" type="input_format" fallback="true" name="JSON Lines: an object on each line.">
    <import package="papar_operators" class="JsonLines"/>
    <arguments>
      <param name="types" type="String" optional="true" help="NAME:TYPE;... with string, integer, unsigned, float or boolean."/>
    </arguments>
  </prog>
  <prog id="rows" type="input_format" name="Results: values between tabs, without a header or quotes.">
    <import package="papar_operators" class="Rows"/>
  </prog>
  <prog id="parquet" type="input_format" name="Apache Parquet.">
    <import package="papar_operators" class="Parquet"/>
  </prog>
</plugin>
