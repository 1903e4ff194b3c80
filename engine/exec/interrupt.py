"""Stop a query from outside, or when its time is up."""

import math
import time

from engine.errors import CancelledError


class Interrupt:
    """Work stops at its next `check`."""

    def __init__(self) -> None:
        self._cancelled = False
        self._seconds = self._deadline = math.inf

    def cancel(self) -> None:
        self._cancelled = True

    def expire_in(self, seconds: float) -> None:
        self._seconds, self._deadline = seconds, time.monotonic() + seconds

    def check(self) -> None:
        if self._cancelled:
            raise CancelledError("the query was cancelled")
        if time.monotonic() > self._deadline:
            raise CancelledError(
                f"the query timed out after {self._seconds:g} s", hint="see exec.timeout"
            )
