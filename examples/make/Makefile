# Builds the basin model with make:  make && build/basin
# With MPI:                          make FC=mpif90 DM=--dm && mpirun -n 4 build/basin
MODEL ?= ../basin
BUILD ?= build
DM ?=
ifeq ($(origin FC),default)
FC = gfortran
endif
FFLAGS ?= -O2

# The bundled dl_esm_inf and FortCL, compiled by the same compiler on first use.
RUNTIME_FFLAGS := $(shell FC='$(FC)' psyclone-opencl flags --fflags $(DM))
RUNTIME_LIBS := $(shell FC='$(FC)' psyclone-opencl flags --libs $(DM))

MODULES = setup_mod io_mod face_height_mod momentum_mod boundary_mod continuity_mod copy_mod
MODULE_OBJECTS = $(MODULES:%=$(BUILD)/%.o)
GENERATED = $(BUILD)/generated
COMPILE = $(FC) $(FFLAGS) $(RUNTIME_FFLAGS) -J$(BUILD) -c $< -o $@

$(BUILD)/basin: $(BUILD)/basin_alg.o $(BUILD)/basin_psy.o $(MODULE_OBJECTS) $(BUILD)/parameters_mod.o
	$(FC) $(FFLAGS) -o $@ $^ $(RUNTIME_LIBS)

# basin_alg.f90 takes the place of basin.f90. Unchanged files keep their dates, so a stamp records
# that generation ran, and the depfile adds every source that it read.
$(GENERATED)/stamp: $(MODEL)/basin.f90 | $(BUILD)
	psyclone-opencl generate $< -o $(GENERATED) --stamp $@ $(DM)
$(GENERATED)/basin_alg.f90 $(GENERATED)/basin_psy.f90: $(GENERATED)/stamp ;
-include $(GENERATED)/psyclone-opencl.d

$(BUILD)/%.o: $(MODEL)/%.f90 | $(BUILD)
	$(COMPILE)
$(BUILD)/%.o: $(GENERATED)/%.f90
	$(COMPILE)

# A module is compiled before those that use it.
$(MODULE_OBJECTS): $(BUILD)/parameters_mod.o
$(BUILD)/basin_psy.o: $(MODULE_OBJECTS)
$(BUILD)/basin_alg.o: $(BUILD)/basin_psy.o

$(BUILD):
	mkdir -p $@
clean:
	rm -rf $(BUILD)
.PHONY: clean
