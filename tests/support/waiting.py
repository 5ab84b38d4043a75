import time


def wait_for(probe, what, timeout_s=60, every_s=0.05):
    """The probe's first true result."""
    deadline = time.monotonic() + timeout_s
    while not (found := probe()):
        assert time.monotonic() < deadline, f"waited {timeout_s} s in vain for {what}"
        time.sleep(every_s)
    return found
