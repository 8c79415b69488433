"""Works out what host code does to the data of fields, and where that data must be moved.

    call invoke(smooth(b, a))
    ! A hook goes here: a call that fetches b from the device.
    print *, b%data(1, 1)

`plan.plan_host` runs these steps, with names and types from `semantics`:

1. `flow` turns each procedure into a tree of steps, one for each statement or construct.
2. `scan` and `expressions` find the `facts` of each step: the `references` that it reads or
   writes, the procedures that it may call (`callees`) and the `aliases` that it makes.
   `program` does that for every procedure that can run.
3. `needs` says which host copies each step needs to be current, or makes newer than the device's.
4. `placement` finds a place for a hook that meets each need, helped by `order` and `regions`.
   Where there is none, `boundaries` has the invokes transfer the field as they start or end.
5. `report` explains the cost. `hooks` and `psy_calls` edit the user's files through `rewrite`.
"""
