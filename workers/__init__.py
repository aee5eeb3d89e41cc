"""The periodic computations. Arrays in, arrays out, no I/O."""
