"""The calls that `ctxfold run` relayed: what each cost, and would have cost."""

OWNER = "run"  # of all that it stores
RUN_VARIABLE = "CTXFOLD_RUN"  # tells a status line which run it is in
