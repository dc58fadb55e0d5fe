<workflow id="blast_search" name="Searches shards, in pieces.">
  <arguments>
    <param name="shards" type="path" format="shard_list"/>
    <param name="hits" type="path" format="hit_list"/>
    <param name="program" type="String"/>
    <param name="order" type="String"/>
    <param name="num_pieces" type="integer"/>
  </arguments>
  <operators>
    <operator id="search" operator="SearchPieces" num_reducers="$num_pieces">
      <param name="inputPath" value="$shards"/>
      <param name="outputPath" value="$hits"/>
      <param name="program" value="$program"/>
      <param name="order" value="$order"/>
    </operator>
  </operators>
</workflow>
