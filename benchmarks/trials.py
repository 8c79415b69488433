"""Measures one program at one size for targets.py: its step, its peers' steps, and its costs."""

import statistics
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from click import ClickException
from measure import Case, Device, Plan, Run, Usage, disagreements, plan_for
from models import HERE, MODELS
from programs import Programs
from whole_steps import PEER_TOLERANCE, Answer, Runner, Shallow, Workload, check_answer

UNFUSED, PROFILED = "ours-no-fuse", "ours-profiled"
IN_JAX = ("waves", "adaptive", "solver")
#: Launches are counted over the extra steps of a longer run, which leaves out the start and end.
_STEPS, _EXTRA_STEPS = 200, 100
#: The clock drains the device after each block, which would weigh on a short one.
_LEAST_GPU_BLOCK, _LEAST_CPU_BLOCK = 100, 20
#: Small enough for plain Fortran to take every step.
_CHECKED_SIZE = 96


@dataclass(frozen=True)
class Setup:
    """What is run. The times are the medians over `processes` runs of each peer."""

    program: str
    size: int
    grid: str = "uniform"
    processes: int = 1
    on_pocl: bool = False


@dataclass
class Trial:
    """What was measured. `seconds_per_step` is by peer, and a peer in `errors` has no time."""

    seconds_per_step: dict[str, float] = field(default_factory=dict)
    launches_and_copies_per_step: float | None = None
    device_bytes: int | None = None
    unfused_device_bytes: int | None = None
    cold_cache_seconds: float | None = None
    errors: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Bench:
    """`jax_python` is an interpreter that has JAX. `timeout` is for all the runs of a workload."""

    build_dir: Path
    jax_python: Path | None
    timeout: float

    def measure(self, setup: Setup, device: Device) -> Trial:
        """It starts from empty kernel caches. A wrong answer from ours leaves no figure at all."""
        with tempfile.TemporaryDirectory() as caches:
            measure = self._model if setup.program in MODELS else self._workload
            try:
                return measure(setup, replace(device, caches=Path(caches)))
            except ClickException as error:
                return Trial(errors={"ours": error.message})

    def _workload(self, setup: Setup, device: Device) -> Trial:
        name, size = setup.program, setup.size
        workload = Shallow(None) if name == "shallow" else Workload(name)
        programs, deadline = Programs(self.build_dir, name), time.monotonic() + self.timeout

        def runner(peer: str, **switches: str) -> Runner:
            return Runner(programs.file(peer), {**device.variables, **switches}, deadline)

        trial = _costs(lambda peer, steps: workload.run(runner(peer), size, steps))
        workload.check_stock_answer(runner("ours"))
        timing = workload.timed(runner("ours"), size, _STEPS)
        trial.seconds_per_step["ours"] = timing.seconds_per_step
        with tempfile.TemporaryDirectory() as events:
            # The variables that `psyclone-opencl profile` runs a program with.
            recording = runner("ours", PSYCLONE_OPENCL_PROFILE="1", PSYCLONE_OPENCL_EVENTS=events)
            profiled = workload.timed(recording, size, _STEPS)
        check_answer(profiled.answer, timing.answer, PEER_TOLERANCE)
        trial.seconds_per_step[PROFILED] = profiled.seconds_per_step
        self._add_jax(trial, setup, device, _STEPS, timing.answer, workload.check_stock_answer)
        return trial

    def _model(self, setup: Setup, device: Device) -> Trial:
        model, programs = MODELS[setup.program], Programs(self.build_dir, setup.program)
        case = Case(programs, model, device, setup.size, setup.grid)

        def run_for(peer: str, steps: int) -> tuple[Usage, Answer]:
            run = case.run(peer, Plan(0, steps, 1))
            return run.usage, _answer(run)

        trial = _costs(run_for)
        plan = plan_for("ours", setup.size, device, None)
        least = _LEAST_GPU_BLOCK if device.is_gpu else _LEAST_CPU_BLOCK
        plan = replace(plan, block=max(plan.block, least))
        peers = [peer for peer in model.peers if peer in ("upstream", "ours")]
        rounds = [_agreeing(case, peers, plan) for _ in range(setup.processes)]
        for peer in peers:
            times = (runs[peer].seconds_per_step for runs in rounds)
            trial.seconds_per_step[peer] = statistics.median(times)
        if setup.program in IN_JAX:
            small = replace(case, size=_CHECKED_SIZE)
            right = _answer(_agreeing(small, ["fortran", "ours"], Plan(0, _STEPS, 1))["fortran"])

            def check(runner: Runner) -> None:
                _, answer = Workload(setup.program).run(runner, _CHECKED_SIZE, _STEPS)
                check_answer(answer, right, 1e-11)

            self._add_jax(trial, setup, device, plan.steps, _answer(rounds[0]["ours"]), check)
        return trial

    def _add_jax(
        self,
        trial: Trial,
        setup: Setup,
        device: Device,
        steps: int,
        ours: Answer,
        check_against_fortran: Callable[[Runner], None],
    ) -> None:
        """Its answer must be Fortran's on a small grid, and ours on the timed one."""
        if self.jax_python is None or setup.program not in IN_JAX:
            return
        # JAX_PLATFORMS=gpu would ask for every maker's GPU, and fail for those that are absent.
        variables = {} if device.is_gpu else {"JAX_PLATFORMS": "cpu"}
        script = (HERE / "peers/rewritten_in_jax.py", *["--gpu"] * device.is_gpu, setup.program)
        runner = Runner(self.jax_python, variables, time.monotonic() + self.timeout, script)
        try:
            check_against_fortran(runner)
            timing = Workload(setup.program).timed(runner, setup.size, steps)
            check_answer(timing.answer, ours, PEER_TOLERANCE)
            trial.seconds_per_step["jax"] = timing.seconds_per_step
        except ClickException as error:
            trial.errors["jax"] = error.message


def _costs(run: Callable[[str, int], tuple[Usage, Answer]]) -> Trial:
    """`run` takes a peer and a number of steps, and nothing has filled the caches yet."""
    (cold, cold_answer), (warm, answer) = run("ours", _STEPS), run("ours", _STEPS)
    longer, _ = run("ours", _STEPS + _EXTRA_STEPS)
    unfused, unfused_answer = run(UNFUSED, _STEPS)
    for fused_answer in (cold_answer, answer):
        check_answer(fused_answer, unfused_answer, PEER_TOLERANCE)
    if warm.launches_and_copies is None:
        raise ClickException("it was built without the device meter; build it with targets.py")
    extra = longer.launches_and_copies - warm.launches_and_copies
    return Trial(
        launches_and_copies_per_step=extra / _EXTRA_STEPS,
        device_bytes=max(usage.device_bytes for usage in (cold, warm, longer)),
        unfused_device_bytes=unfused.device_bytes,
        cold_cache_seconds=cold.seconds - warm.seconds,
    )


def _agreeing(case: Case, peers: list[str], plan: Plan) -> dict[str, Run]:
    runs = {peer: case.run(peer, plan) for peer in peers}
    if problems := disagreements(runs):
        raise ClickException("wrong answer: " + "\n".join(problems))
    return runs


def _answer(run: Run) -> Answer:
    """The last checksums of the three fields that the clock is given."""
    return {f"field{n}": [value] for n, value in enumerate(run.checksums[run.plan.steps], 1)}
