"""The sparsemote node: integers only, in a subset of MicroPython that CPython runs too.

A board gets it as one module. So import names from another module, never the module itself, and let a function import
what only some nodes need. Outside the kernels, every integer stays within the 31 bits that need no allocation.
"""
