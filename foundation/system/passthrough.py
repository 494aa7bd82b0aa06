"""Runs a child as if it had been typed: its input, output and signals pass through, with known secrets masked."""

import contextlib
import os
import re
import signal
import subprocess
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from foundation.system import process
from foundation.system.platforms.processes import forward_signal, release_child
from foundation.system.platforms.terminal import is_in_foreground, open_pseudo_terminal
from foundation.system.secret_scan import KNOWN, MASK

_FORWARDED = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2")


class Masker:
    """Masks secrets in a stream of bytes. It holds back only an ending that could be the start of a secret."""

    def __init__(self, secrets: Iterable[str], sink: process.Sink) -> None:
        self.secrets = sorted((os.fsencode(secret) for secret in secrets), key=len, reverse=True)
        self.pattern = re.compile(b"|".join(map(re.escape, self.secrets)) or b"(?!)")
        self.sink = sink
        self.held = b""

    def add(self, chunk: bytes) -> None:
        data = self.held + chunk
        starts = range(max(0, len(data) - len(self.secrets[0]) + 1), len(data)) if self.secrets else ()
        open_ends = [at for at in starts if self._may_begin_secret(data[at:])]
        cut = min(open_ends, default=len(data))
        for whole in self.pattern.finditer(data) if open_ends else ():
            if whole.start() < cut < whole.end():
                cut = min((at for at in open_ends if at >= whole.end()), default=len(data))
        self.held = data[cut:]
        self.sink(self.pattern.sub(MASK.encode(), data[:cut]))

    def _may_begin_secret(self, ending: bytes) -> bool:
        return any(secret.startswith(ending) and secret != ending for secret in self.secrets)

    def finish(self) -> None:
        with contextlib.suppress(OSError):
            self.sink(self.pattern.sub(MASK.encode(), self.held))


def run_attached(
    argv: Sequence[str],
    folder: Path,
    env: Mapping[str, str],
    stdin: bytes | None,
    sinks: tuple[process.Sink, process.Sink] | None = None,
) -> int:
    """Run a child with our streams and signals, and return its exit status as a shell would.

    Given `stdin`, the child reads that in place of our input. Given `sinks`, they get its output and its errors.
    """
    at_terminal = is_in_foreground()
    outputs = [_Output(number, sinks[number - 1] if sinks else None) for number in (1, 2)]
    source = None if stdin is None else subprocess.PIPE
    with _forward_signals(at_terminal) as children:
        try:
            child = process.start(
                argv,
                folder,
                env,
                source,
                own_group=not at_terminal,
                stdout=outputs[0].end,
                stderr=outputs[1].end,
                passes_files=stdin is None,
            )
            children.append(child)
        finally:
            for output in outputs:
                output.close_child_end()
        process.feed_stdin(child, stdin)
        child.wait()
        release_child(child)
    process.collect_last_output([output.pump for output in outputs if output.pump])
    for output in outputs:
        output.masker.finish()
    return child.returncode if child.returncode >= 0 else 128 - child.returncode


class _Output:
    """One of the child's outputs. With nothing to mask it is our own stream, else a pipe or a pseudo-terminal."""

    def __init__(self, number: int, sink: process.Sink | None) -> None:
        self.masker = Masker(KNOWN, sink or (lambda data: _write_all(number, data)))
        self.end: int | None = None
        self.pump: process.Pump | None = None
        if sink or KNOWN:
            ours, self.end = open_pseudo_terminal(number) if not sink and os.isatty(number) else os.pipe()
            self.pump = process.Pump(os.fdopen(ours, "rb", buffering=0), self.masker.add)

    def close_child_end(self) -> None:
        if self.end is not None:
            os.close(self.end)


def _write_all(descriptor: int, data: bytes) -> None:
    while data:
        data = data[os.write(descriptor, data) :]


@contextlib.contextmanager
def _forward_signals(at_terminal: bool) -> Iterator[list["subprocess.Popen[bytes]"]]:
    """Forward our signals, for the length of the block, to the child that the caller adds to the yielded list."""
    children: list[subprocess.Popen[bytes]] = []

    def forward(number: int, _: object) -> None:
        if not children:
            raise KeyboardInterrupt
        with contextlib.suppress(OSError):
            forward_signal(children[0], number, has_own_group=not at_terminal)

    in_main_thread = threading.current_thread() is threading.main_thread()
    numbers = [getattr(signal, name) for name in _FORWARDED if hasattr(signal, name) and in_main_thread]
    earlier = {one: signal.signal(one, forward) for one in numbers if signal.getsignal(one) != signal.SIG_IGN}
    try:
        yield children
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
