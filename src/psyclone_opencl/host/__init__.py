"""Works out what host code does to the data of fields, and where that data must be moved.

    call invoke(smooth(b, a))
    ! A hook goes here: a call that fetches b from the device.
    print *, b%data(1, 1)

`plan.plan_host` runs these steps, with names and types from `semantics`:

1. `flow` turns each procedure into a tree of steps, one for each statement or construct.
2. `scan`, with `expressions`, `input_output` and `library_calls`, finds the `facts` of each step
   and gives them to a `recorder`: the `references` that it reads or writes, the procedures that
   it may call (`callees`) and the `aliases` that it makes. What they do not list counts as unseen
   code. `program` does that for every procedure that can run.
3. `needs` says which host copies each step needs to be current, or makes newer than the device's,
   helped by `pointers` and `contents`. `kept` adds what foreign code may have held on to.
4. `planner` keeps `assignments` of fields on the device, and has `placement` find a place for a
   hook that meets each other need, helped by `order`, `editing`, `regions` and `sweeps`. Where
   there is none, `boundaries` has the invokes transfer the field as they start or end. `tables`
   and `statement_tables` do the like for the ordinary arrays that kernels and offloaded statements
   read, and `columns` for those that they write.
5. `report` explains the cost, with `time_steps` and `conditions` to say what runs in every step.
   `hooks` and `psy_calls` edit the user's files through `rewrite`.

`plan.check_host` stops after step 3, and has `unannounced` warn of what sync=device gets wrong.
"""
