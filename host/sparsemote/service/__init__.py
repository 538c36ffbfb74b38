"""`sink`: the recording sink, fed by a port or by emulated nodes, with its outputs."""
