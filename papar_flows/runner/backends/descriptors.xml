<plugin>
  <prog id="mpi" aliases="mpiexec" type="backend" name="Starts MPI ranks with mpiexec, or with --launcher. The default.">
    <import package="papar_flows.runner.backends.mpiexec" class="Mpiexec"/>
  </prog>
  <prog id="in_process" type="backend" name="One rank in the calling process, where a debugger can reach it.">
    <import package="papar_flows.runner.backends.in_process" class="InProcess"/>
  </prog>
</plugin>
