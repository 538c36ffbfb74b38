"""`sink --mqtt`: a Home Assistant device for each node, and every round in order."""
