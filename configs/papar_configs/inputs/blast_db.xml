<input id="blast_db" name="The four-tuple sequence index of the PaPar paper.">
  <input_format>binary</input_format>
  <start_position>32</start_position>
  <weight>seq_size</weight>
  <element>
    <value name="seq_start" type="int32"/>
    <value name="seq_size" type="int32"/>
    <value name="desc_start" type="int32"/>
    <value name="desc_size" type="int32"/>
  </element>
</input>
