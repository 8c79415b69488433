"""`waves`, `adaptive` and `solver` as one would write them in JAX: jitted, in double precision.

    python rewritten_in_jax.py [--gpu] MODEL [SIZE [STEPS]]

It needs JAX and nothing of ours, and prints its results and its time as tests/workloads does. The
steps run in two ways, as a compiled loop and as one call each, and the faster is reported. Unlike
the Fortran, it never hands a reduction to the host. Arrays are indexed [j, i].
"""

import argparse
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

jax.config.update("jax_enable_x64", True)

GRAVITY = 9.81
#: The solver starts again after this many steps, so no compiled loop is longer.
PERIOD = 50
INNER = np.s_[1:-1, 1:-1]

Arrays = tuple[Array, ...]


@dataclass(frozen=True)
class Model:
    """`step` and `restart` take the fixed arrays and the state, and give the next state."""

    fixed: tuple[np.ndarray, ...]
    state: tuple[np.ndarray | float, ...]
    step: Callable[[Arrays, Arrays], Arrays]
    #: Takes the last state's items, and gives the numbers to print by name.
    results: Callable[..., dict[str, list[float]]]
    restart: Callable[[Arrays, Arrays], Arrays] = lambda _fixed, state: state


def wrapped(a: Array, di: int, dj: int) -> Array:
    """a(i+di, j+dj) on a periodic grid."""
    return jnp.roll(a, (-dj, -di), (0, 1))


def shifted(a: Array, di: int, dj: int) -> Array:
    """a(i+di, j+dj), and zero beyond the edge."""
    return lax.pad(a, jnp.zeros((), a.dtype), [(-dj, dj, 0), (-di, di, 0)])


def indices(size: int) -> tuple[np.ndarray, np.ndarray]:
    """i and j for the points of a grid with its halo. The first internal point is (1, 1)."""
    along = np.arange(size + 2)
    return along[None, :], along[:, None]


def filled(size: int, seed: int) -> np.ndarray:
    """`fill` of tests/cases/support."""
    i, j = indices(size)
    return ((37 * i + 101 * j + 13 * i * j + 59 * seed) % 397 - 198.3) / 100


def sea(size: int) -> np.ndarray:
    """Where `make_grid` of tests/cases/support has a positive mask."""
    i, j = indices(size)
    return np.pad(((7 * i + 3 * j) % 23 != 0)[INNER], 1)


def checksums(inner: np.ndarray) -> list[float]:
    """`report` of tests/cases/support."""
    i, j = indices(len(inner))
    weights = ((31 * i + 17 * j) % 89 + 1)[INNER] / 89
    return [np.abs(inner).sum(), inner.sum(), (inner * weights).sum()]


def waves(size: int) -> Model:
    spacing, coriolis, viscosity, damping, depth = 2000.0, 1e-4, 500.0, 1e-6, 100.0
    dt = 0.4 * spacing / math.sqrt(GRAVITY * depth)
    at = wrapped

    def step(_fixed: Arrays, state: Arrays) -> Arrays:
        h, u, v = state
        fu = 0.5 * (at(h, -1, 0) + h) * u
        fv = 0.5 * (at(h, 0, -1) + h) * v
        zeta = (v - at(v, -1, 0)) / spacing - (u - at(u, 0, -1)) / spacing
        h = h - dt * ((at(fu, 1, 0) - fu) / spacing + (at(fv, 0, 1) - fv) / spacing)
        kinetic = 0.25 * (u**2 + at(u, 1, 0) ** 2 + v**2 + at(v, 0, 1) ** 2)
        divergence = (at(u, 1, 0) - u) / spacing + (at(v, 0, 1) - v) / spacing
        head = GRAVITY * h + kinetic - viscosity * divergence

        spin = coriolis + 0.5 * (zeta + at(zeta, 0, 1))
        across = 0.5 * (at(fv, -1, 0) + fv + at(fv, -1, 1) + at(fv, 0, 1)) / (at(h, -1, 0) + h)
        du = spin * across - (head - at(head, -1, 0)) / spacing
        du = du - viscosity * (at(zeta, 0, 1) - zeta) / spacing - damping * u

        spin = coriolis + 0.5 * (zeta + at(zeta, 1, 0))
        across = 0.5 * (at(fu, 0, -1) + fu + at(fu, 1, -1) + at(fu, 1, 0)) / (at(h, 0, -1) + h)
        dv = -spin * across - (head - at(head, 0, -1)) / spacing
        dv = dv + viscosity * (at(zeta, 1, 0) - zeta) / spacing - damping * v
        return h, u + dt * du, v + dt * dv

    def results(*fields: np.ndarray) -> dict[str, list[float]]:
        return {f"field{n}": [np.abs(field).sum()] for n, field in enumerate(fields, 1)}

    wave = np.sin(2 * np.pi * np.arange(2, size + 2) / size)
    x, y = np.meshgrid(wave, wave)
    return Model(
        (), (depth + ((1 + x) * (1 + y) / 4) ** 4, 0.3 + 0.2 * y, 0.2 - 0.1 * x), step, results
    )


def adaptive(size: int) -> Model:
    """The largest speed is found beside the energy, for the next step, since both read u and v."""
    spacing = 500.0

    def step(fixed: Arrays, state: Arrays) -> Arrays:
        (depth, wet, u_west, v_south), (u, v, eta, fastest, action) = fixed, state
        dt = 0.3 * spacing / (math.sqrt(32 * GRAVITY) + fastest)

        def pushed(speed: Array, di: int, dj: int) -> Array:
            new = 0.9999 * speed - dt * GRAVITY * (shifted(eta, di, dj) - eta) / spacing
            return jnp.where(wet & shifted(wet, di, dj), new, 0)

        u, v = pushed(u, 1, 0), pushed(v, 0, 1)
        outflow = u - jnp.hstack([u_west, u[:, :-1]]) + v - jnp.vstack([v_south, v[:-1]])
        eta = jnp.where(wet, eta - dt * (30 + depth) * outflow / spacing, eta)
        energy = 0.5 * jnp.sum(GRAVITY * eta**2 + (30 + depth) * (u**2 + v**2))
        return u, v, eta, jnp.max(jnp.maximum(jnp.abs(u), jnp.abs(v))), action + dt * energy

    def results(
        u: np.ndarray, _v: np.ndarray, eta: np.ndarray, _fastest: float, action: float
    ) -> dict[str, list[float]]:
        return {"eta": checksums(eta), "u": checksums(u), "action": [action] * 3}

    u, v, eta, depth = (filled(size, seed) for seed in range(1, 5))
    fixed = (depth[INNER], sea(size)[INNER], u[1:-1, :1], v[:1, 1:-1])
    fastest = max(np.abs(u[INNER]).max(), np.abs(v[INNER]).max())
    return Model(fixed, (u[INNER], v[INNER], eta[INNER], fastest, 0.0), step, results)


def solver(size: int) -> Model:
    """It leaves out the Fortran's test for a vanishing residual, which no timed size passes."""
    stiffness = 40.0

    def restart(fixed: Arrays, _state: Arrays) -> Arrays:
        source = fixed[2]
        return jnp.zeros_like(source), source, source, jnp.sum(source * source)

    def step(fixed: Arrays, state: Arrays) -> Arrays:
        (depth, wet, _), (x, r, p, residual) = fixed, state
        q = (3 + depth) * p
        for offset in ((-1, 0), (1, 0), (0, -1), (0, 1)):
            q += jnp.where(wet & shifted(wet, *offset), stiffness * (p - shifted(p, *offset)), 0)
        alpha = residual / jnp.sum(p * q)
        x, r = x + alpha * p, r - alpha * q
        latest = jnp.sum(r * r)
        return x, r, r + (latest / residual) * p, latest

    def results(
        x: np.ndarray, _r: np.ndarray, _p: np.ndarray, residual: float
    ) -> dict[str, list[float]]:
        return {"x": checksums(x), "residual": [residual] * 3}

    fixed = (filled(size, 6)[INNER], sea(size)[INNER], filled(size, 5)[INNER])
    return Model(fixed, (*[np.zeros((size, size))] * 3, 0.0), step, results, restart)


def run(model: Model, steps: int, as_loop: bool) -> tuple[float, Arrays]:
    """Seconds a step over the second half of the steps, and the last state."""

    def repeated(count: int, fixed: Arrays, state: Arrays) -> Arrays:
        # Two steps a turn take 6% off `adaptive` on a GPU.
        return lax.fori_loop(0, count, lambda _, now: model.step(fixed, now), state, unroll=2)

    def compiled(function: Callable[[Arrays, Arrays], Arrays]) -> Callable[..., Arrays]:
        return jax.jit(function, donate_argnums=1, keep_unused=True).lower(fixed, state).compile()

    fixed, state = (
        tuple(jnp.array(np.asarray(x)) for x in xs) for xs in (model.fixed, model.state)
    )
    spans = list(pairwise(sorted({*range(0, steps, PERIOD), steps // 2, steps})))
    counts = {stop - start for start, stop in spans if as_loop}
    loops = {count: compiled(partial(repeated, count)) for count in counts}
    one_step, restart = compiled(model.step), compiled(model.restart)
    for start, stop in spans:
        if start == steps // 2:
            jax.block_until_ready(state)
            started = time.perf_counter()
        if start % PERIOD == 0:
            state = restart(fixed, state)
        for advance in [loops[stop - start]] if as_loop else [one_step] * (stop - start):
            state = advance(fixed, state)
    jax.block_until_ready(state)
    return (time.perf_counter() - started) / (steps - steps // 2), state


def main() -> None:
    models = {"waves": waves, "adaptive": adaptive, "solver": solver}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", choices=models)
    parser.add_argument("size", type=int, nargs="?", default=40)
    parser.add_argument("steps", type=int, nargs="?", default=12)
    parser.add_argument("--gpu", action="store_true", help="fail if JAX would take the CPU")
    given = parser.parse_args()
    if min(given.size, given.steps) < 1:
        parser.error("the size and the steps must be positive")
    if given.gpu and jax.default_backend() == "cpu":
        parser.error("this JAX cannot use a GPU")
    model = models[given.model](given.size)
    runs = [run(model, given.steps, as_loop) for as_loop in (True, False)]
    seconds, state = min(runs, key=lambda timed: timed[0])
    print(f"MILLISECONDS A STEP {1000 * seconds:.5f}")
    for name, numbers in model.results(*map(np.asarray, state)).items():
        print("RESULT", name, *(f"{float(number):.16e}" for number in numbers))


if __name__ == "__main__":
    main()
