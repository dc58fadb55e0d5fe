<plugin>
  <prog id="hadoop" type="backend" name="Runs Sort, Group, Split and Distribute as MapReduce jobs.">
    <import package="papar_hadoop" class="Hadoop"/>
    <arguments>
      <param name="queue" type="String" default="" help="YARN's queue."/>
      <param name="archive" type="String" default="" help="A packed Python environment, to send to the nodes."/>
      <param name="python" type="String" default="" help="The Python on the nodes, or within the archive."/>
      <param name="split_size" type="String" default="256M" help="The input of one mapper, and of one reducer."/>
      <param name="work" type="String" default=".papar" help="The folder on HDFS for intermediates."/>
      <param name="conf" type="String" default="" help="A file of Hadoop's properties, for every job."/>
    </arguments>
  </prog>
</plugin>
