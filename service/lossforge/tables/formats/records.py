"""Proves that a block of delimited text is regular, which polars does not: it pads a short row in silence.

Each kind of byte becomes a bit mask, 64 bytes to a word, so the proof costs a small part of the parse.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_Mask = NDArray[np.uint64]
_Positions = NDArray[np.intp]

_SLICE = 2**18  # stays in the processor's cache
_ONE, _TOP = np.uint64(1), np.uint64(63)


class Records(NamedTuple):
    ends: _Positions  # of each record, at its line feed
    lines: _Positions  # how many line feeds come before each of those
    separators: _Mask  # outside quotes

    def columns_with(self, block: bytes, character: str, width: int) -> set[int]:
        """The columns in which some record has it."""
        data = np.frombuffer(block, np.uint8)[: self.ends[-1]]
        borders = self.separators.copy()
        np.bitwise_or.at(borders, self.ends >> 6, _ONE << (self.ends & 63).astype(np.uint64))
        cells = _count_before(borders, _positions(data, ord(character)))
        return set(np.flatnonzero(np.bincount(cells % width)).tolist())


def regular_records(block: bytes, delimiter: str, width: int) -> Records | None:
    """None unless quotes are well formed and each whole record has `width` cells. `block` ends with a line feed."""
    data = np.frombuffer(block, np.uint8)
    separators = _mask(data, ord(delimiter))
    feeds = _positions(data, 10)
    lines = np.arange(len(feeds))
    has_quotes, has_returns = b'"' in block, b"\r" in block
    if has_quotes or has_returns:
        feed_mask = _mask(data, 10)
        returns = _mask(data, 13) if has_returns else np.zeros_like(separators)
        if (_next(returns) & ~feed_mask).any():
            return None
        if has_quotes:
            quotes = _mask(data, ord('"'))
            inside = _running_parity(quotes)
            borders = separators | feed_mask | returns | quotes
            may_open = _next(borders)
            may_open[0] |= _ONE
            if (quotes & inside & ~may_open).any() or (_next(quotes & ~inside) & ~borders).any():
                return None
            separators &= ~inside
            lines = np.flatnonzero(inside[feeds >> 6] >> (feeds & 63).astype(np.uint64) & _ONE == 0)
    ends = feeds[lines]
    if not len(ends) or (_count_before(separators, ends) != np.arange(1, len(ends) + 1) * (width - 1)).any():
        return None
    return Records(ends, lines, separators)


def _positions(data: NDArray[np.uint8], byte: int) -> _Positions:
    return np.concatenate([np.flatnonzero(data[at : at + _SLICE] == byte) + at for at in range(0, len(data), _SLICE)])


def _mask(data: NDArray[np.uint8], byte: int) -> _Mask:
    packed = np.zeros((len(data) + 63) // 64 * 8, np.uint8)
    for at in range(0, len(data), _SLICE):
        bits = np.packbits(data[at : at + _SLICE] == byte, bitorder="little")
        packed[at // 8 : at // 8 + len(bits)] = bits
    return packed.view("<u8")


def _next(mask: _Mask) -> _Mask:
    """The positions just after those in `mask`."""
    moved = mask << _ONE
    moved[1:] |= mask[:-1] >> _TOP
    return moved


def _running_parity(mask: _Mask) -> _Mask:
    """Set from each odd-numbered bit of `mask` up to, but not at, the next."""
    parity = mask.copy()
    for shift in (1, 2, 4, 8, 16, 32):
        parity ^= parity << np.uint64(shift)
    parity[1:] ^= -np.bitwise_xor.accumulate(parity >> _TOP)[:-1]
    return parity


def _count_before(mask: _Mask, positions: _Positions) -> _Positions:
    words = positions >> 6
    later = np.bitwise_count(mask[words] >> (positions & 63).astype(np.uint64))
    counts: _Positions = np.cumsum(np.bitwise_count(mask), dtype=np.intp)[words] - later
    return counts
