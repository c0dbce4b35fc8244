"""Share work among threads. Kernels release the GIL, so threads use every core."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache, wraps
from importlib import import_module
from numbers import Integral
from typing import Any, ParamSpec, TypeVar

from latentia.errors import InputError

T = TypeVar("T")
R = TypeVar("R")
P = ParamSpec("P")


@cache
def _cores() -> int:
    from joblib import cpu_count

    return int(cpu_count())


def n_threads(n_jobs: int | None) -> int:
    """The number of threads for `n_jobs`: None or -1 for every core, -2 for all but one."""
    if n_jobs is None:
        return _cores()
    if not isinstance(n_jobs, Integral) or isinstance(n_jobs, bool) or n_jobs == 0:
        raise InputError(f"n_jobs must be a whole number other than 0, or None, not {n_jobs!r}.")
    return max(1, min(_cores(), n_jobs if n_jobs > 0 else _cores() + 1 + n_jobs))


@cache
def _blas() -> Any:
    import_module("scipy.linalg")  # SciPy has a BLAS of its own, which must be loaded to be found
    return import_module("threadpoolctl").ThreadpoolController().select(user_api="blas")


class _OneBlasThread:
    """Keep BLAS to one thread while any fit runs. The cores are ours, the matrices are small, and
    NumPy's and SciPy's idle threads would otherwise spin against each other."""

    def __init__(self) -> None:
        self._lock, self._users = threading.Lock(), 0

    def __call__(self, function: Callable[P, R]) -> Callable[P, R]:
        """As a decorator. That of `contextlib` would take the blame for warnings."""

        @wraps(function)
        def limited(*args: P.args, **kwargs: P.kwargs) -> R:
            with self:
                return function(*args, **kwargs)

        return limited

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._before = [(own, own.get_num_threads()) for own in _blas().lib_controllers]
                for library, _ in self._before:
                    library.set_num_threads(1)
            self._users += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                for library, count in self._before:
                    library.set_num_threads(count)


one_blas_thread = _OneBlasThread()


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_cores(), thread_name_prefix="latentia")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def share(task: Callable[[T, int], R], items: Sequence[T], threads: int) -> list[R]:
    """`task(item, thread)` for each item, in order. The caller is thread 0 and works too.

    After an error or Ctrl-C no further item is begun, and those under way are waited for, so that
    no kernel outlives its arrays.
    """
    threads = min(threads, len(items))
    if threads <= 1:
        return [task(item, 0) for item in items]
    results: dict[int, R] = {}
    queue = iter(range(len(items)))

    def work(thread: int) -> None:
        try:
            for index in queue:
                results[index] = task(items[index], thread)
        finally:
            for _ in queue:
                pass

    others = [_pool().submit(work, thread) for thread in range(1, threads)]
    try:
        work(0)
    finally:
        begun = [future for future in others if not future.cancel()]
        wait(begun)
    for future in begun:
        future.result()
    return [results[index] for index in range(len(items))]


def share_lazily(task: Callable[[T], R], items: Sequence[T], threads: int) -> Iterator[R]:
    """`task(item)` for each item, in order, with no more results at a time than threads."""
    for first in range(0, len(items), threads):
        with one_blas_thread:
            found = share(lambda item, _: task(item), items[first : first + threads], threads)
        yield from found
