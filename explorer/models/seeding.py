"""Deterministic use of torch's global random number generator."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

_GLOBAL_GENERATOR_LOCK = threading.RLock()


@contextmanager
def seed_torch(seed: int) -> Iterator[None]:
    """Seed torch's global generator for the block, and restore its state afterwards."""
    with _GLOBAL_GENERATOR_LOCK, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield
