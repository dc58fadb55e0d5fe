"""``@kernel``: the compiler, its cache, SIMD and devices. ``papar_flows.api`` has the public names."""
