"""Jobs for the executor's tests, in a module that another process can import."""

import os
import signal

import numpy as np
import polars as pl


def prepare():
    pass


def whose():
    return os.getpid(), os.nice(0)


def doubled(array):
    array *= 2
    return array


def fail():
    raise KeyError("a planted bug")


def panic():
    raise pl.exceptions.PanicException


def exhaust_memory():
    return np.ones(1 << 50)


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def stop():
    os.kill(os.getpid(), signal.SIGSTOP)


def spin():
    while True:
        pass
