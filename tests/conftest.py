import os

# As in the runner's children: PoCL then builds a program once, not for each work-group size,
# and the test processes share the binaries.
os.environ.setdefault("POCL_WORK_GROUP_SPECIALIZATION", "0")
