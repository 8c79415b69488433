"""Private: schedules and Fortran source to the IR."""
