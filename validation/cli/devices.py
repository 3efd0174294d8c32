"""`clvet devices`."""

import argparse
from contextlib import suppress

from clvet.compute.errors import NoDevice


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", help="only these: cpu, gpu, an index, or part of a name")


def main(args: argparse.Namespace) -> int:
    from clvet.compute.runtime import discovery, probe

    devices = discovery.list_devices()
    if args.device or not devices:
        devices = discovery.matching(args.device)
    faults = {device.index: probe.fault(device) for device in devices}
    default = None
    with suppress(NoDevice):
        default = next((d for d in discovery.matching(None) if faults.get(d.index, "") is None), None)
    for device in devices:
        fault, limits = faults[device.index], device.capabilities
        facts = {
            "platform": f"{device.platform}, driver {device.driver}, {device.version}",
            "kind": f"{device.kind}, {device.compute_units} compute units",
            "memory": f"{device.memory / 2**30:.1f} GiB, buffers to {device.max_alloc / 2**30:.1f} GiB",
            "work-groups": f"to {limits.max_group_size} items, and {limits.local_bytes:,} local bytes",
            "subnormals": "flushed" if device.flushes_subnormals else "kept",
            "extensions": " ".join(sorted(limits.extensions)) or "none",
            "also": " ".join(sorted(device.features - limits.extensions)) or "nothing",
            "test kernel": "builds and runs" if fault is None else f"FAILS: {fault}",
        }
        if device.shortfalls or device.defects:
            facts["caution"] = "; ".join([*(f"it {text}" for text in device.shortfalls), *device.defects])
        print(f"{device.index}: {device.name}" + " (default)" * (device is default and not args.device))
        for name, text in facts.items():
            print(f"   {name:<12} {text}")
    if all(faults.values()):
        raise NoDevice(f"no OpenCL device works; {discovery.remedy()}")
    return 0
