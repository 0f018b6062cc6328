from datetime import UTC, datetime, timedelta

from kubewright.clock import Clock


class FakeClock(Clock):
    """Sleeping moves the time on and returns at once."""

    def __init__(self, start=datetime(2030, 1, 1, tzinfo=UTC)):
        self._start = start
        self.elapsed = 0.0

    def now(self):
        return self._start + timedelta(seconds=self.elapsed)

    def monotonic(self):
        return self.elapsed

    def sleep(self, seconds):
        self.elapsed += seconds
