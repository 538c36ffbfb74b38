"""The field between the nodes, from their positions."""
