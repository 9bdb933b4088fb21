"""The process that srun starts for each rank. It checks the node, runs the command, and reports to the supervisor."""

import os
import queue
import signal
import socket
import sys
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import msgspec

from workbench.adapters.envs.environment import Environment
from workbench.base.debug_log import explained
from workbench.base.errors import NotReady
from workbench.base.json_values import decode
from workbench.base.redaction import note_secrets
from workbench.base.settings import Home
from workbench.base.vocabulary import Backend
from workbench.engine.planning.machine import Machine
from workbench.engine.records.folder import RunFolder
from workbench.engine.runs.console import LogConsole
from workbench.features.nodes import start_up, survey
from workbench.features.nodes.messages import (
    Alive,
    Ended,
    Event,
    Gone,
    Job,
    Order,
    Output,
    Stacks,
    Start,
    Stop,
    Survey,
    Unfit,
    as_frames,
)
from workbench.features.nodes.options import NodeOptions
from workbench.features.nodes.processes import RankProcesses

_HEARTBEAT_SECONDS = 2


def keep_rank() -> None:
    """Be the keeper of the job on standard input. The orders follow it there."""
    # Python can't exit while another thread is reading sys.stdin itself.
    orders = open(sys.stdin.fileno(), "rb", closefd=False)  # noqa: SIM115
    job = decode(orders.readline(), Job)
    note_secrets(job.recipe.words())
    Keeper(job).keep(orders)


def clear_away(*ranks: str) -> None:
    """End what the killed keepers of these ranks have left on this node. Their job is on standard input."""
    job = decode(sys.stdin.buffer.read(), Job)
    for rank in ranks:
        RankProcesses(job, RunFolder(Home(), job.run), int(rank)).clear_away()


def _place_of_this_process(options: NodeOptions) -> start_up.Place:
    if not options.is_distributed:
        return start_up.Place(rank=0, ranks=1, local_rank=0, local_ranks=1)
    rank, local_rank = int(os.environ["SLURM_PROCID"]), int(os.environ["SLURM_LOCALID"])
    return start_up.Place(rank, options.rank_count, local_rank, options.ranks_on_each)


def _in_background(work: Callable[..., None], *arguments: Any) -> None:
    threading.Thread(target=work, args=arguments, daemon=True).start()


class Keeper:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._is_distributed = job.recipe[NodeOptions].is_distributed
        self._place = _place_of_this_process(job.recipe[NodeOptions])
        self._machine = Machine(Home(), job.recipe)
        self._folder = RunFolder(self._machine.home, job.run)
        self._processes = RankProcesses(job, self._folder, self._place.rank)
        self._step = self._processes.marked(job.step)
        # It gets None if the command is not to start after all.
        self._start: queue.Queue[Start | None] = queue.Queue()
        self._is_stopping = False
        self._has_reported_end = False
        self._is_done = threading.Event()
        self._sending = threading.Lock()

    def keep(self, orders: Iterable[bytes]) -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda received, _frame: _in_background(self._give_way_to, received))
        node = os.environ.get("SLURMD_NODENAME") or socket.gethostname()
        self._send(Alive(node))
        _in_background(self._beat, node)
        _in_background(self._obey, orders)
        try:
            if self._is_distributed:
                self._send(self._survey())
            if start := self._start.get():
                self._run(start)
        except Exception as failure:
            error = explained(failure)
            self._report_end(Unfit(error.message, error.fix, error.kind))
        self._is_done.set()
        self._processes.clear_away()
        self._send(Gone())

    def _survey(self) -> Survey:
        """Look at the node, and fit the step to it."""
        job, machine = self._job, self._machine
        if not self._folder.record_file.exists():
            raise NotReady(f"It can't see {self._folder.path}.", "Set WORKBENCH_HOME to a folder that all nodes share.")
        if self._step.container:
            survey.fetch_image(machine, self._step.container)
        wheels = survey.installed_wheels(Environment(machine.home, job.env))
        share = None
        if job.recipe.backend == Backend.ROCM:
            gpus = survey.gpus_of_node(machine)
            share = start_up.share_of(gpus, self._place)
            self._step = start_up.with_gpus(self._step, gpus, share)
        devices = survey.devices_of_rank(self._step, job.env.python, job.recipe.backend)
        if share:
            survey.check_device_count(devices, share)
        port = survey.free_port(start_up.wanted_port(self._step)) if self._place.rank == 0 else 0
        return Survey(wheels, devices, port)

    def _run(self, start: Start) -> None:
        step = self._step
        if self._is_distributed:
            step = start_up.with_coordinator(step, self._place, start.host, start.port)
            step = start_up.with_own_dumps(step, self._folder, self._place.rank)
        with open(os.devnull, "wb") as no_log:
            console = LogConsole(no_log, is_cancelled=lambda: False, tick=self._look_for_failure)
            console.read_lines = self._pass_on
            exit_code = console.run(step)
        assert exit_code is not None
        self._look_for_failure()
        self._report_end(Ended(exit_code))

    def _pass_on(self, lines: list[str]) -> None:
        if lines:
            self._send(Output(lines))

    def _look_for_failure(self) -> None:
        if not self._has_reported_end and (failure := self._processes.noted_failure()):
            self._report_end(failure)

    def _report_end(self, ending: Ended | Unfit) -> None:
        """Report the first ending only, and none that an order to stop has brought about."""
        if not self._has_reported_end and not self._is_stopping:
            self._has_reported_end = True
            self._send(ending)

    def _beat(self, node: str) -> None:
        while not self._is_done.wait(_HEARTBEAT_SECONDS):
            self._send(Alive(node))

    def _obey(self, orders: Iterable[bytes]) -> None:
        for line in orders:
            order: Order = msgspec.json.decode(line, type=Order)
            if isinstance(order, Start):
                self._start.put(order)
            elif isinstance(order, Stop):
                self._stop(order.patience)
            else:
                _in_background(self._take_stacks)
        self._stop(patience=0)

    def _give_way_to(self, signal_number: int) -> None:
        """JAX takes SIGTERM for a warning and goes on, so the rank would outlive its job."""
        self._report_end(Ended(-signal_number))
        self._stop(patience=0)

    def _stop(self, patience: float) -> None:
        self._is_stopping = True
        self._start.put(None)
        if patience:
            self._processes.interrupt()
        # It goes on, since the command may have been just about to start.
        while not self._is_done.wait(patience):
            self._processes.kill()
            patience = 0.2

    def _take_stacks(self) -> None:
        self._send(Stacks(self._processes.python_stacks(), are_native=False))
        rocm = self._machine.rocm if self._job.recipe.backend == Backend.ROCM else None
        self._send(Stacks(self._processes.native_stacks(rocm), are_native=True))

    def _send(self, event: Event) -> None:
        # With nobody left to listen, the end of the orders stops the rank.
        with self._sending, suppress(OSError):
            sys.stdout.write(as_frames(self._place.rank, event))
            sys.stdout.flush()
