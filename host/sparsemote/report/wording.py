"""Figures and names as a reader would write them."""

import math


def number(value: float | None, digits: int = 3) -> str:
    """1,230 and 0.00123, with an exponent only where the zeros could not be counted. Nothing for None and NaN."""
    if value is None or math.isnan(value):
        return ""
    if value and not 1e-4 <= abs(value) < 1e9:
        return f"{value:.{digits}g}"
    return f"{float(f'{value:.{digits}g}'):,.12g}"


def titled(words: str, unit: str | None) -> str:
    return f"{words} ({unit})" if unit else words


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(parts: list[str]) -> str:
    """A, B and C."""
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def in_unit(value: float, unit: str | None) -> str:
    return f"{value:.3g} {unit}" if unit else f"{value:.3g}"
