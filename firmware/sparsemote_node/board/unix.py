"""The shim on MicroPython's unix port: `micropython -m sparsemote_node.board.unix DESCRIPTOR`.

The link has a descriptor of its own because tracebacks go to standard output. The process ends when the host closes
the other side, however the host ended.
"""

import gc
import sys

from sparsemote_node.board.shim import serve

if __name__ == "__main__":
    gc.threshold(4096)  # else the compiler's garbage strews what stays over the whole heap
    with open(int(sys.argv[1]), "r+b") as port:
        serve(port, port)
