"""`direct`: records move up a tree to the sink, and the tree heals. `route` says how."""
