"""Each peer in a process of its own, so that its crash, hang or lost device costs one time and no more."""

import multiprocessing
import os
import signal
import warnings
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from queue import SimpleQueue
from typing import Any

from clvet.fixtures import Case
from clvet.validation.bench.method import Method
from clvet.validation.bench.peers.base import summary

PEERS = {
    "torch": "pytorch.Eager",
    "torch.compile": "pytorch.Compiled",
    "onnxruntime": "runtimes.OnnxRuntime",
    "openvino": "runtimes.OpenVino",
}
GPU_PEERS = ("torch", "torch.compile")
CPU_PEERS = ("torch", "onnxruntime", "openvino")

_DEADLINE, _GRACE = 180.0, 2.0
_MOST_COMPILERS, _CASES_PER_COMPILER = 14, 3


class PeerFailed(Exception):
    """The message is the reason."""


class Worker:
    """Calls the methods of a `Peer`. The process starts at the first call, and again after a failure."""

    def __init__(self, name: str, method: Method, device: str) -> None:
        self.name = name
        self._arguments = name, method, device
        self._running: tuple[BaseProcess, Connection] | None = None

    def call(self, action: str, *arguments: object) -> Any:
        if self._running is None:
            context = multiprocessing.get_context("spawn")
            ours, theirs = context.Pipe()
            child = context.Process(target=_serve, args=(theirs, *self._arguments), daemon=True)
            child.start()
            theirs.close()
            self._running = child, ours
        process, pipe = self._running
        try:
            pipe.send((action, arguments))
            result, fault = pipe.recv() if pipe.poll(_DEADLINE) else (None, f"no answer in {_DEADLINE:g} s")
        except (EOFError, OSError):
            process.join(1)
            result, fault = None, f"its process died with status {process.exitcode}"
        if fault:
            self.close()
            raise PeerFailed(fault)
        return result

    def close(self) -> None:
        running, self._running = self._running, None
        if running:
            process, pipe = running
            # One that ends by itself removes the semaphores that its library made.
            pipe.close()
            process.join(_GRACE)
            process.kill()
            process.join()


def precompile(name: str, method: Method, device: str, cases: Sequence[Case]) -> None:
    """Compile in parallel, into the peer's cache on disk. Whatever fails is tried again when it is timed."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    count = min(_MOST_COMPILERS, cores - 1, len(cases) // _CASES_PER_COMPILER)
    if count < 2:
        return
    workers = [Worker(name, method, device) for _ in range(count)]
    idle: SimpleQueue[Worker] = SimpleQueue()
    for worker in workers:
        idle.put(worker)

    def compile_one(case: Case) -> None:
        worker = idle.get()
        with suppress(PeerFailed):
            worker.call("precompile", case)
        idle.put(worker)

    threads = ThreadPoolExecutor(count)
    try:
        for future in [threads.submit(compile_one, case) for case in cases]:
            future.exception()
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        with ThreadPoolExecutor(count) as closing:
            closing.map(Worker.close, workers)


def _serve(pipe: Connection, name: str, method: Method, device: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    warnings.simplefilter("ignore")
    module, _, kind = PEERS[name].partition(".")
    peer = None
    with suppress(EOFError, BrokenPipeError):
        while True:
            action, arguments = pipe.recv()
            try:
                peer = peer or getattr(import_module(f"{__package__}.{module}"), kind)(method, device)
                reply = getattr(peer, action)(*arguments), ""
            except Exception as error:
                reply = None, summary(error)
            pipe.send(reply)
