# SPDX-License-Identifier: GPL-2.0
"""The stage of rounds.h for "gil" and "lock"."""
import ctypes
import queue
import sys
import threading
import time

ROUNDS = 8
NAP_NS = 200_000
# A call through a PyDLL keeps the GIL.
libc = ctypes.PyDLL(None)
the_lock = threading.Lock()
rounds = {"begun": 0, "over": 0}


def hold_gil():
    rounds["begun"] += 1
    libc.usleep(40_000)


def hold_lock():
    with the_lock:
        rounds["begun"] += 1
        time.sleep(0.04)


def await_round(counter, number):
    """Returns by how much its last nap was too long, which is its wait for the GIL."""
    due_ns = time.monotonic_ns()
    while rounds[counter] != number:
        due_ns = time.monotonic_ns() + NAP_NS
        time.sleep(NAP_NS / 1e9)
    return time.monotonic_ns() - due_ns


def hold(keep):
    for number in range(1, ROUNDS + 1):
        time.sleep(0.005)
        keep()
        await_round("over", number)


def main(kind):
    jobs = queue.SimpleQueue()
    threading.Thread(target=jobs.get).start()
    threading.Thread(target=hold, args=[hold_gil if kind == "gil" else hold_lock]).start()
    total_ns = 0
    for number in range(1, ROUNDS + 1):
        late_ns = await_round("begun", number)
        asked_ns = time.monotonic_ns()
        with the_lock:
            total_ns += late_ns if kind == "gil" else time.monotonic_ns() - asked_ns
        rounds["over"] = number
    jobs.put(None)
    print(f"waits={ROUNDS}\nwait_ns={total_ns}")


main(sys.argv[1])
