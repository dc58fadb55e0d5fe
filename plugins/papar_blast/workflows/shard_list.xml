<input id="shard_list">
  <input_format>text</input_format>
  <element><value name="shard" type="String"/></element>
</input>
