"""Kernels of two modules whose procedures have the same name."""

import harness
import pytest
from conformance import Case
from programs import copy_case


@pytest.mark.parametrize("way", [{"backend": "fortran"}, {"on_unsupported": "host"}])
def test_kernels_whose_procedures_share_a_name_run_their_own_on_the_host(tmp_path, way):
    main = copy_case("host_same_procedure_name", tmp_path / "case")
    for path in Case(harness.CASES / "host_same_procedure_name").folder.glob("*_mod.f90"):
        text = path.read_text().replace("  end subroutine", "if (i < 0) flush(6)\nend subroutine")
        harness.write(main.parent, {path.name: text})
    program = harness.build(tmp_path, main, search=(), **way)
    Case(main.parent).check(program.run(**harness.SEPARATE))
    assert "plain PSyclone 3.4 runs the one in" in program.log
    assert program.log.count("it runs on the host") == (2 if "on_unsupported" in way else 0)
