"""Make as many API calls at once as a client has connections."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from kubewright.kube.client import CONNECTIONS, Object

_Result = TypeVar("_Result")


def in_parallel(work: Callable[[Object], _Result], bodies: Iterable[Object]) -> list[_Result]:
    pool = ThreadPoolExecutor(CONNECTIONS)
    try:
        return list(pool.map(work, bodies))
    finally:
        pool.shutdown(cancel_futures=True)
