<workflow id="blast_search" name="Searches shards with BLAST+ and merges the hits.">
  <arguments>
    <param name="shards" type="path" format="shard_list"/>
    <param name="hits" type="path" format="hit_list"/>
    <param name="folder" type="String"/>
    <param name="program" type="String"/>
    <param name="query" type="String"/>
    <param name="options" type="String"/>
    <param name="num_shards" type="integer"/>
  </arguments>
  <operators>
    <operator id="search" operator="BlastSearch" num_reducers="$num_shards">
      <param name="inputPath" value="$shards"/>
      <param name="outputPath" value="$hits"/>
      <param name="folder" value="$folder"/>
      <param name="program" value="$program"/>
      <param name="query" value="$query"/>
      <param name="options" value="$options"/>
    </operator>
  </operators>
</workflow>
