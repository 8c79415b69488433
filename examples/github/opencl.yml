# Copy this to .github/workflows/ in your model's repository, and set the two paths below.
name: OpenCL
on: [push, pull_request]

env:
  PROGRAM: examples/basin/basin.f90
  # What pip installs: a checkout (such as a submodule), a wheel, or a git+https URL.
  PSYCLONE_OPENCL_SOURCE: .

jobs:
  opencl:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          submodules: true
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install a compiler and a CPU device
        run: |
          sudo apt-get update
          sudo apt-get install -y gfortran ocl-icd-libopencl1 pocl-opencl-icd
      - name: Install psyclone-opencl
        run: pip install "$PSYCLONE_OPENCL_SOURCE"
      - name: List the devices
        run: psyclone-opencl devices
      # If you commit the generated folder, add --check: the step then fails when it is stale.
      - name: Generate, and test-build the kernels
        run: psyclone-opencl generate "$PROGRAM" -o generated --build-kernels
      - name: Compare every invoke with plain Fortran
        run: psyclone-opencl verify "$PROGRAM" -- 32 10
