"""Sketches are small, fixed-size stand-ins for big sets and counts. See docs/python.md."""

from streamapi import extras

extras.require_server(__name__)

from streamapi._native import (  # noqa: E402
    BloomFilter,
    CountingBloomFilter,
    CountMin,
    HyperLogLog,
    InverseBloomFilter,
    MinHash,
    ScalableBloomFilter,
    StableBloomFilter,
)

__all__ = [
    "BloomFilter",
    "CountMin",
    "CountingBloomFilter",
    "HyperLogLog",
    "InverseBloomFilter",
    "MinHash",
    "ScalableBloomFilter",
    "StableBloomFilter",
]
