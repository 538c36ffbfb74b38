"""`sink --page`: a read-only page of the network as it is now, and its server."""
