"""Builds and judges a case or a workload, as tests/cases/README.md describes them."""

import json
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

import harness

_KEYS = {"ranks", "tolerance", "flags", "route", "device", "bytes", "algorithms"}


@dataclass(frozen=True)
class Case:
    folder: Path
    search: tuple = harness.SEARCH

    @property
    def main(self):
        return self.folder / "alg.f90"

    def option(self, key, default=()):
        """The words that follow `key` in options.txt."""
        path = self.folder / "options.txt"
        lines = (
            [*filter(None, map(shlex.split, path.read_text().splitlines()))]
            if path.exists()
            else []
        )
        assert {words[0] for words in lines} <= _KEYS, f"{path} has a line that is not understood"
        return [word for words in lines if words[0] == key for word in words[1:]] or list(default)

    @property
    def ranks(self):
        """The rank counts to run on; None is a run without MPI."""
        return list(map(int, self.option("ranks"))) or [None]

    def build(self, folder, **options):
        """Build under `folder` by the case's route, with these options (`fuse=False`)."""
        if self.option("route"):
            assert self.option("route") == ["generate"]
            return self._build_by_hand(folder, options)
        if self.option("flags"):
            return self._built(folder, self.run_build_command(folder, **options))
        mpi, fflags = bool(self.option("ranks")), harness.checking_flags()
        return harness.build(
            folder, self.main, search=self.search, mpi=mpi, fflags=fflags, **options
        )

    def run_build_command(self, folder, check=True, **options):
        mpi = bool(self.option("ranks"))
        words = ["run", self.main, "--build-only", "-q", "--build-dir", folder / "build"]
        words += [f"--fflags=-O0 {harness.checking_flags()}", *["--np=1"] * mpi]
        if "--precision" not in self.option("flags"):  # A library that is built has its own.
            words += harness.as_flags(harness.libraries(mpi))
        return harness.command(*words, *self._flags(options), check=check)

    def sources(self):
        """The case's own Fortran files, and those on its search path that they need."""
        files = sorted(self.folder.glob("*.[fF]*"))
        shared = [path for folder in self.search for path in sorted(folder.glob("*.f90"))]
        for file in files:
            text = file.read_text().lower()
            files += [path for path in shared if f"use {path.stem}" in text and path not in files]
        return files

    def check(self, done):
        expected = (self.folder / "expected.txt").read_text()
        [tolerance] = self.option("tolerance", ["1e-11"])
        harness.assert_same_results(done.stdout, expected, float(tolerance))
        assert "Fortran runtime warning" not in done.stderr

    def check_on_device(self, program):
        for ranks in self.ranks:
            for memory in harness.MEMORY_MODES:
                self.check(program.run(ranks=ranks, **memory))

    def check_bytes_moved(self, program):
        for limit in map(int, self.option("bytes")):
            for ranks in self.ranks:
                done = program.run(ranks=ranks, PSYCLONE_OPENCL_PROFILE="1", **harness.SEPARATE)
                self.check(done)
                sizes = re.findall(
                    r"profile: (?:to|from)-device count \d+ bytes (\d+)", done.stderr
                )
                assert len(sizes) == 2 * (ranks or 1), done.stderr
                assert sum(map(int, sizes)) <= limit

    def check_refused_or_stopped(self, folder):
        done = self.run_build_command(folder, check=False)
        if done.returncode:
            assert (done.returncode, done.stdout) == (3, ""), done.stderr
            assert "remedy:" in done.stderr
            self._check_message(done.stderr)
            return
        for ranks in self.ranks:
            for memory in harness.MEMORY_MODES:
                stopped = self._built(folder, done).run(ranks=ranks, check=False, **memory)
                assert stopped.returncode > 0 and not harness.results(stopped.stdout)
                assert "psyclone-opencl: error:" in stopped.stderr
                assert "Backtrace" not in stopped.stderr
                self._check_message(stopped.stderr)

    def _check_message(self, text):
        assert (self.folder / "refuse.txt").read_text().strip().lower() in text.lower()
        assert re.search(r"\w\.f90:\d+", text, re.I)

    def _flags(self, options):
        chosen = harness.as_flags({"check_bounds": False, **harness.chosen["options"], **options})
        return [*(f"--directory={path}" for path in self.search), *chosen, *self.option("flags")]

    @staticmethod
    def _built(folder, done):
        return harness.Program(Path(done.stdout.strip()), folder, done.stderr)

    def _build_by_hand(self, folder, options):
        """Compile what the manifest lists and the sources that it does not replace."""
        mpi, output = bool(self.option("ranks")), folder / "build" / "generated"
        output.parent.mkdir(parents=True, exist_ok=True)
        flags = self._flags(options)
        fflags = [flag for flag in flags if flag.startswith("--fflags=")]
        flags += ["--dm"] * mpi
        harness.command("generate", self.main, "-o", output, *flags)
        manifest = json.loads((output / "psyclone-opencl.json").read_text())
        replaced = {(output / name).resolve() for name in manifest["replaces"]}
        files = [output / name for name in manifest["fortran"]]
        files += [path for path in self.sources() if path.resolve() not in replaced]
        fflags = [harness.checking_flags(), *(flag.partition("=")[2] for flag in fflags)]
        arithmetic = {name: manifest["settings"][name] for name in ("precision", "fp_mode")}
        return harness.link(folder, files, mpi=mpi, fflags=" ".join(fflags), **arithmetic)
