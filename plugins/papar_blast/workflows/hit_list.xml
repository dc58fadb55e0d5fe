<input id="hit_list">
  <input_format>text</input_format>
  <element><value name="line" type="String"/></element>
</input>
