<plugin>
  <prog id="Ranked" type="operator">
    <import classpath="." package="released_names" class="Ranked"/>
    <arguments><param name="key" type="KeyId"/></arguments>
  </prog>
  <prog id="byTarget" type="policy">
    <import classpath="." package="released_names" class="ByTarget"/>
  </prog>
  <prog id="Islands" type="operator">
    <import classpath="." package="released_names" class="Islands"/>
  </prog>
</plugin>
