"""Overlap producing the next piece of data with using this one."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")


def ahead(items: Iterator[T]) -> Iterator[T]:
    """The same items, each produced on another thread while the caller holds the one before. None ends them."""
    try:
        with ThreadPoolExecutor(1) as producer:
            upcoming = producer.submit(next, items, None)
            while (item := upcoming.result()) is not None:
                upcoming = producer.submit(next, items, None)
                yield item
    finally:
        if hasattr(items, "close"):
            items.close()
