"""What the tests do differently under tests/sanitize.sh."""

import contextlib
import os
import signal
import time

from box import is_running

IS_SANITIZED = "KILN_TEST_SANITIZED" in os.environ


def let_exit(pids):
    """Call before killing servers: only an orderly exit shows leaks, and faults in shutting down.

    It gives up on one that waits for something, such as a worker whose action never ends.
    """
    if not IS_SANITIZED:
        return
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGTERM)
            os.kill(pid, signal.SIGCONT)
    deadline = time.monotonic() + 20
    while any(map(is_running, pids)) and time.monotonic() < deadline:
        time.sleep(0.02)
