import os
import threading
from contextlib import suppress

import pytest


@pytest.fixture(autouse=True)
def one_core():
    """A stand-in's threads and the engine's share one interpreter lock, which is slow to pass
    between cores."""

    def confine(cores):
        for thread in threading.enumerate():
            with suppress(ProcessLookupError):
                os.sched_setaffinity(thread.native_id or 0, cores)

    allowed = os.sched_getaffinity(0)
    confine({max(allowed)})
    yield
    confine(allowed)
