"""A progress bar for terminals and notebooks."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable
from typing import Any

Progress = bool | Callable[[str, float], object] | None

# Shorter work shows nothing. A notebook stores every line that it has shown.
_QUIET_SECONDS = 1.0
_SECONDS_BETWEEN = 0.25
_WIDTH = 30


class Bar:
    """Shows the share of the work that is done, or hands it to the user's function."""

    def __init__(self, wanted: Progress) -> None:
        self._wanted, self._started, self._shown, self._line = wanted, time.monotonic(), 0.0, ""

    def __call__(self, label: str, done: float) -> None:
        if callable(self._wanted):
            self._wanted(label, done)
            return
        is_watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        spent = time.monotonic() - self._started
        if (is_watched if self._wanted is None else self._wanted) and spent > max(_QUIET_SECONDS, self._shown):
            left = f", {spent * (1 - done) / done:.0f} s left" if done > 0.001 else ""
            self._write(f"{label} {'█' * int(done * _WIDTH):░<{_WIDTH}} {done:.0%}{left}")
            self._shown = spent + _SECONDS_BETWEEN

    def _write(self, line: str) -> None:
        print(f"\r{line:<{len(self._line)}}", end="" if line else "\r", file=sys.stderr, flush=True)
        self._line = line

    def __enter__(self) -> Bar:
        return self

    def __exit__(self, *_: Any) -> None:
        if self._line:
            self._write("")
