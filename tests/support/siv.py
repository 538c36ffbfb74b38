"""The cipher as its module's docstring gives it, from OpenSSL's HMAC and HKDF. It shares no code with the firmware."""

from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.hmac import HMAC
from cryptography.hazmat.primitives.kdf.hkdf import HKDFExpand


def _expand(key, info, length):
    return HKDFExpand(SHA256(), length, info).derive(key) if length else b""


def _masked(key, header, body, tag):
    stream = _expand(_expand(key, b"sparsemote siv", 64)[32:], tag + header, len(body))
    return bytes(a ^ b for a, b in zip(body, stream, strict=True))


def sealed(key, header, body, bound=b""):
    mac = HMAC(_expand(key, b"sparsemote siv", 32), SHA256())
    for part in (len(header).to_bytes(2, "little"), len(bound).to_bytes(2, "little"), bound, header, body):
        mac.update(part)
    tag = mac.finalize()[:6]
    return header + _masked(key, header, body, tag) + tag


def opened(key, message, body_at, bound=b""):
    """The clear body, or None if the message is not genuine."""
    header = message[:body_at]
    body = _masked(key, header, message[body_at:-6], message[-6:])
    return body if sealed(key, header, body, bound) == message else None
