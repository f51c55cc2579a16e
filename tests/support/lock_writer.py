"""Writes to the lock, from a process of its own if need be."""

from concurrent.futures import ThreadPoolExecutor

from lockgate.core import lock

from support.processes import get_set


def add(name, section="models"):
    with lock.editing(section) as entries:
        entries[name] = {"commit": name}


def add_many(parent, prefix):
    get_set(parent)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(add, [f"{prefix}{number}" for number in range(15)]))
