"""A user's kernel gets a device that has what it needs, or a skip that says where to find one."""

import subprocess
import sys
from importlib import metadata

import pyopencl as cl
import pytest

from clvet.compute import BuildError, Claims, Device, Kernel, NoDevice
from clvet.compute.needs import needs_of
from clvet.compute.runtime import discovery, drivers
from clvet.fixtures import Case, OpenCLTarget, Skip, run_case
from clvet.fixtures.targets.base import Unjudged
from clvet.validation.cli import main
from clvet.validation.judge import judge

PRAGMA = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n"
HEAD = "kernel void run(global half *x, global half *y) { const int i = get_global_id(0); "
HALF = PRAGMA + HEAD + "y[i] = fabs(x[i]); }"
SUB_GROUPS = HEAD + "vstore_half(fabs(vload_half(i, x)) * sub_group_broadcast(1, 0), i, y); }"
STORAGE_ONLY = PRAGMA + HEAD + "vstore_half(fabs(vload_half(i, x)), i, y); }"
CASE = Case.parse("unary/kind:abs/shape:37/dtype:float16")


@pytest.fixture
def kernel(tmp_path):
    def made(text, dtype="float16", **members):
        source = tmp_path / f"{len(list(tmp_path.iterdir()))}.cl"
        source.write_text(text)
        members |= {"operator": "unary", "source": source, "entry": "run", "claims": Claims(dtype=dtype)}
        return type("Mine", (Kernel,), members)()

    return made


@pytest.fixture
def plain():
    """The index of a device without half arithmetic and sub-groups, which is then the only one."""
    info = Device.open().info
    if len(info.lacking(["cl_khr_fp16", "sub-groups"])) < 2 or info.kind != "cpu":
        pytest.skip("the default device has half arithmetic or sub-groups")
    return info.index


@pytest.fixture
def no_intel(monkeypatch, plain):
    handle = discovery.handles()[plain]
    monkeypatch.setattr(discovery, "list_devices", lambda: [discovery.describe(handle)])
    monkeypatch.setattr(drivers, "_INTEL_PACKAGES", ("no-such-package", "intel-cmplr-lib-rt"))


@pytest.mark.parametrize(
    ("text", "dtype", "needs"),
    [
        (HALF, "float32", {"cl_khr_fp16"}),
        (f"#if BITS == 16\n{PRAGMA}#endif", "float16", {"cl_khr_fp16"}),
        (f"#if BITS == 16\n{PRAGMA}#endif", "float32", set()),
        (f"// {PRAGMA}/* sub_group_barrier(0);\n image2d_t */", "float16", set()),
        ("#ifdef A\n#if B\n#endif\nsub_group_all(1);\n#endif", "float32", set()),
        ("#ifdef A\n#else\n#endif\nint n = get_max_sub_group_size ();", "float32", {"sub-groups"}),
        ("x = intel_sub_group_shuffle(x, 0);", "float32", {"sub-groups"}),
        ("int sub_group_id = my_sub_group_of(0);", "float32", set()),
        ("kernel void k(read_only image1d_buffer_t x);", "float32", {"images"}),
    ],
)
def test_a_source_needs_what_it_plainly_uses(kernel, text, dtype, needs):
    assert needs_of([kernel(text, dtype, extensions=["cl_x"])]) == {"cl_x", *needs}


@pytest.mark.parametrize(
    ("spec", "needs", "index"),
    [
        (None, [], 1),
        (None, ["images"], 1),
        (None, ["cl_khr_fp16"], 2),
        (None, ["cl_khr_subgroups", "cl_no_such"], 2),
        (None, ["cl_no_such"], 1),
        ("cpu", [], 0),
        ("cpu", ["sub-groups"], 2),
        ("gpu", ["cl_khr_fp16"], 1),
        ("intel", [], 2),
    ],
)
def test_needs_come_before_the_usual_order(monkeypatch, spec, needs, index):
    class Altered:
        def __init__(self, name, platform, **answers):
            real = Device.open().handle
            usual = {"type": cl.device_type.CPU, "extensions": "", "max_num_sub_groups": 0}
            platform = type("Platform", (), {"name": platform, "version": ""})
            vars(self).update(usual | answers, name=name, platform=platform, real=real)

        def __getattr__(self, name):
            return getattr(self.real, name)

    handles = (
        Altered("pthread-Intel(R) Xeon", "Portable Computing Language"),
        Altered("a GPU", "its driver", type=cl.device_type.GPU),
        Altered("Xeon", "Intel(R) OpenCL", extensions="cl_khr_fp16", max_num_sub_groups=8),
    )
    monkeypatch.setattr(discovery, "handles", lambda: handles)
    assert discovery.matching(spec, needs)[0].index == index
    assert discovery.where_to_find(["cl_khr_fp16"]).startswith("use --device 2")


@pytest.mark.usefixtures("no_intel")
@pytest.mark.parametrize(("text", "need"), [(HALF, "cl_khr_fp16"), (SUB_GROUPS, "sub-groups")])
def test_without_a_fit_device_the_skip_says_what_to_install(kernel, plain, text, need):
    with pytest.raises(Skip, match=f"lacks {need}; Intel's CPU runtime has that.* pip install"):
        run_case(CASE, OpenCLTarget(plain, [kernel(text)]))
    assert discovery.where_to_find([need, "cl_nv_anything"]) == "no device of this machine has that"


def test_a_pragma_alone_skips_no_kernel_and_hides_no_mistake(kernel, plain):
    assert judge(run_case(CASE, OpenCLTarget(plain, [kernel(STORAGE_ONLY)]))).status == "passed"
    wrong = STORAGE_ONLY.replace("(i, x)", "(misspelt, x)")
    for text, outcome in ((wrong, Unjudged), (wrong.removeprefix(PRAGMA), BuildError)):
        with pytest.raises(outcome, match=r"did not build:\s.*misspelt"):
            run_case(CASE, OpenCLTarget(plain, [kernel(text)]))


@pytest.mark.parametrize(("extensions", "status"), [([], 2), (["cl_khr_fp16"], 0)])
def test_a_kernel_that_does_not_build_is_no_success_beside_one_that_passes(
    tmp_path, plain, capsys, extensions, status
):
    (tmp_path / "right.cl").write_text(STORAGE_ONLY)
    (tmp_path / "typo.cl").write_text(STORAGE_ONLY.replace("(i, x)", "(misspelt, x)"))
    (tmp_path / "mine.py").write_text(
        "from clvet.compute import Claims, Kernel\nclass Right(Kernel):\n"
        "    operator, source, entry, claims = 'unary', 'right.cl', 'run', Claims('float16')\n"
        f"class Typo(Right):\n    source, extensions = 'typo.cl', {extensions}\n"
    )
    cases = [f"--case={CASE.replace(kernel=name).id}" for name in ("Right", "Typo")]
    options = [f"--target={tmp_path / 'mine.py'}", f"--device={plain}", "-n0", "--no-oclgrind"]
    assert main(["run", *options, *cases]) == status
    printed = capsys.readouterr()
    assert ("misspelt" in printed.out) == bool(status)
    assert "no case ran" not in printed.err


def test_a_driver_that_does_not_load_is_named(tmp_path):
    with pytest.raises(NoDevice, match="It is installed but does not load"):
        drivers.platform_of(tmp_path / "libnothing.so", "It")


@pytest.mark.skipif(not any(metadata.distributions(name="intel-opencl-rt")), reason="needs the intel extra")
@pytest.mark.parametrize("text", [HALF, SUB_GROUPS], ids=["half", "sub-groups"])
def test_with_the_extra_a_child_process_finds_intels_runtime(tmp_path, plain, text):
    (tmp_path / "mine.cl").write_text(text)
    (tmp_path / "mine.py").write_text(
        "from clvet.compute import Claims, Kernel\nclass Mine(Kernel):\n"
        "    operator, source, entry, claims = 'unary', 'mine.cl', 'run', Claims(dtype='float16')"
    )
    command = [sys.executable, "-m", "clvet.validation.cli", "run", "--target=mine.py", f"--case={CASE}"]
    done = subprocess.run([*command, "-n1"], cwd=tmp_path, capture_output=True, text=True)
    for words in ("(Intel(R) OpenCL", f"passed over. --device {plain} chooses it", "1 passed"):
        assert words in done.stdout
