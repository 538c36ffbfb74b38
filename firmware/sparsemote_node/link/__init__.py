"""Bytes on the air, for node and sink alike: the header, the cipher and framing. See docs/reference/wire.md."""
