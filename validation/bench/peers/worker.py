"""Each peer in a process of its own, so that its crash, hang or lost device costs one time and no more."""

import os
import warnings
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from importlib import import_module
from typing import Any

from clvet.fixtures import Case, Crashed
from clvet.fixtures.targets.isolation import Sandbox
from clvet.fixtures.targets.peers.translation import translations
from clvet.validation.bench.method import Method
from clvet.validation.bench.peers.base import Peer, summary
from clvet.validation.bench.peers.blas import is_float32_product
from clvet.validation.threads import thread_variables

PEERS = {
    "torch": "pytorch.Eager",
    "torch.compile": "pytorch.Compiled",
    "torch-flash": "pytorch.Flash",
    "torch-cudnn": "pytorch.Cudnn",
    "onnxruntime": "runtimes.OnnxRuntime",
    "openvino": "runtimes.OpenVino",
    "numpy": "blas.NumPy",
    "clblast": "blas.ClBlast",
}
GPU_PEERS = ("torch", "torch.compile", "torch-flash", "torch-cudnn")
CPU_PEERS = ("torch", "onnxruntime", "openvino", "numpy", "clblast")

_DEADLINE = 180.0
_MOST_COMPILERS, _CASES_PER_COMPILER = 14, 3


class PeerFailed(Exception):
    """The message is the reason."""


class Worker:
    """Calls the methods of a `Peer`. The process starts at the first call, and again after a failure."""

    def __init__(self, name: str, method: Method, device: str) -> None:
        self.name = name
        self._peer = _LazyPeer(name, method, device)
        # NumPy's BLAS learns its threads only from the environment.
        self._sandbox = Sandbox(thread_variables(method.threads) if name == "numpy" else {}, preload=[])

    def call(self, action: str, *arguments: object) -> Any:
        try:
            result, fault = self._sandbox.call(self._peer, "call", action, *arguments, timeout=_DEADLINE)
        except Crashed as crash:
            raise PeerFailed(str(crash)) from None
        if fault:
            self._sandbox.restart()
            raise PeerFailed(fault)
        return result

    def close(self) -> None:
        self._sandbox.close()


def takes(name: str, case: Case) -> bool:
    """False where the peer is for other operators or types, so that it leaves no gap."""
    if PEERS[name].startswith("blas."):
        return is_float32_product(case)
    return not name.startswith("torch-") or case.operator in translations(name, "cuda")


def precompile(name: str, method: Method, device: str, cases: Sequence[Case]) -> None:
    """Compile in parallel, into the peer's cache on disk. Whatever fails is tried again when it is timed."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    count = min(_MOST_COMPILERS, cores - 1, len(cases) // _CASES_PER_COMPILER)
    if count < 2:
        return
    peer = _LazyPeer(name, method, device)
    with ExitStack() as stack:
        sandboxes = [stack.enter_context(Sandbox(preload=[])) for _ in range(count)]
        for sandbox in sandboxes:
            sandbox.start()
        for share, sandbox in enumerate(sandboxes):
            with suppress(Crashed):
                sandbox.begin(peer, "call", [("precompile", case) for case in cases[share::count]])
        for sandbox in sandboxes:
            with suppress(Crashed):
                while sandbox.pending:
                    sandbox.answer(_DEADLINE)


class _LazyPeer:
    """Imports its library at the first call, so only the child does."""

    def __init__(self, name: str, method: Method, device: str) -> None:
        self._name, self._method, self._device = name, method, device
        self._peer: Peer | None = None

    def call(self, action: str, *arguments: object) -> tuple[Any, str]:
        """The result, or else why there is none."""
        try:
            if self._peer is None:
                warnings.simplefilter("ignore")
                module, _, kind = PEERS[self._name].partition(".")
                peer_class = getattr(import_module(f"{__package__}.{module}"), kind)
                self._peer = peer_class(self._method, self._device)
            return getattr(self._peer, action)(*arguments), ""
        except Exception as error:
            return None, summary(error)
