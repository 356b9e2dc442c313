"""OpSpecs from the TOML file that the config names: lint, fix and migrate."""

import json
import runpy
import sys
import textwrap
import time

import numpy as np
import pytest

from codedag_lint import create_custom_migrator

CONFIG = '[tool.codedag-lint]\nop-specs = "specs.toml"\n'
KORNIA = """
    [[op]]
    source = "cv2.resize"
    target_lib = "kornia.geometry.transform"
    target_func = "resize"
    args_trans = { 0 = "cv2_hwc_to_bchw" }
    arg_renames = { dsize = "size" }
    arg_value_maps = { dsize = "swap_hw" }
    injected_kwargs = { interpolation = "nearest" }
    output_rule = ["bchw_to_hwc", "to_numpy"]
"""
PROGRAM = """
    import cv2


    def shrink(image):
        image = cv2.flip(image, 1)
        return cv2.resize(cv2.resize(image, (8, 4)), dsize=(4, 2))
"""
HELPERS = """
    raise SystemExit("linting must not import this")

    def blur(image, radius):
        return image

    def fast(image, size):
        return blur(image, size)
"""
HELPER = '[[op]]\nsource = "helpers.blur"\ntarget_lib = "helpers"\ntarget_func = "fast"\n'


@pytest.fixture
def project(tree):
    def write(specs, program, **others):
        files = {f"{name}.py": text for name, text in others.items()}
        return tree({"pyproject.toml": CONFIG, "specs.toml": specs, "main.py": program, **files})

    return write


def test_the_fix_is_unsafe_and_equals_the_patch(project, cli, photo):
    root = project(KORNIA, PROGRAM)
    with create_custom_migrator({"cv2.resize": "cpu"}):
        patched = runpy.run_path("main.py")["shrink"](photo)
    assert (patched.dtype, patched.shape) == (np.float32, (2, 4, 3))

    cli("--fix", "--no-cache")
    safe = (root / "main.py").read_text()
    assert "ops.cv2.flip(image, 1)\n" in safe
    assert "return cv2.resize(cv2.resize(" in safe

    assert cli("--fix", "--unsafe-fixes", "--no-cache").code == 0
    fixed = (root / "main.py").read_text()
    assert (
        fixed.count("import kornia.geometry.transform\n") == fixed.count("import processors") == 1
    )
    assert 'size=processors.swap_hw((8, 4)), interpolation="nearest")' in fixed
    assert np.array_equal(runpy.run_path("main.py")["shrink"](photo), patched)


@pytest.mark.parametrize(
    ("specs", "before", "after"),
    [
        (
            HELPER + 'arg_renames = { radius = "size" }',
            "from helpers import blur\ny = blur(x, 3)\n",
            "import helpers\ny = helpers.fast(x, size=3)\n",
        ),
        (
            HELPER + 'structural_ops = ["drop_none", "pack_args"]',
            "from helpers import blur\nhelpers = 1\ny = blur((z for z in x), None)\n",
            "import helpers as codedag_helpers\nhelpers = 1\n"
            "y = codedag_helpers.fast(((z for z in x),))\n",
        ),
        (
            HELPER + 'strategy = "FactoryOp"',
            "import helpers\ny = helpers.blur(x, 3)\n",
            "import helpers\nfrom codedag_lint import processors\n"
            "y = processors.to_device(helpers.fast(radius=3))(processors.ensure_tensor(x))\n",
        ),
        (
            '[[op]]\nsource = "torch.fft.*"\nstrategy = "MoveOnly"',
            "import torch\ny = torch.fft.fft(x, 8)\n",
            "import torch\nfrom codedag_lint import processors\n"
            "y = torch.fft.fft(processors.to_device(x), 8)\n",
        ),
        (
            HELPER.replace("helpers.blur", "PIL.Image.Image.rotate"),
            "from PIL import Image\ny = Image.open(p).rotate(9)\n",
            "from PIL import Image\nimport helpers\ny = helpers.fast(Image.open(p), 9)\n",
        ),
        (
            '[[op]]\nsource = "cv2.flip"\nstrategy = "NonMigratable"',
            "import cv2\ny = cv2.flip(x, 1)\n",
            "import cv2\ny = cv2.flip(x, 1)\n",
        ),
    ],
    ids=["renamed", "name taken", "factory", "move", "method", "left alone"],
)
def test_expansions(project, cli, specs, before, after):
    root = project(specs, before, helpers=HELPERS)
    assert cli("--fix", "--unsafe-fixes", "--no-cache").code == 0
    assert (root / "main.py").read_text() == after
    assert (root / "helpers.py").read_text() == textwrap.dedent(HELPERS)[1:]


@pytest.mark.parametrize(
    ("more", "call", "reason"),
    [
        ("", "cv2.resize(*x)", "hides its arguments"),
        ("", "cv2.resize(x, s, out)", "writes to an array"),
        ("", "cv2.resize(x,  # why\n s)", "lose a comment"),
        ("", "f'{cv2.resize(x, s)}'", "f-string"),
        ('fallback_condition = "helpers.blur"', "cv2.resize(x, s)", "only a plan can test"),
    ],
)
def test_refusals(project, cli, more, call, reason):
    root = project(KORNIA + more, f"import cv2\ny = {call}\n", helpers=HELPERS)
    code, out, _ = cli("--fix", "--unsafe-fixes", "--no-cache")
    assert (code, reason in out) == (1, True), out
    assert (root / "main.py").read_text() == f"import cv2\ny = {call}\n"


def test_the_cache_follows_the_file(project, tree, reported):
    project(HELPER, "import helpers\nhelpers.blur(x, 1)\n", helpers=HELPERS)
    time.sleep(0.05)  # A file that was only just written is not cached.
    assert reported() == ["main.py:2:CDL101"]
    tree({"specs.toml": ""})
    assert reported() == []
    assert "helpers" not in sys.modules


@pytest.mark.parametrize(
    ("specs", "named"),
    [
        ("[[op]", "not valid TOML"),
        ("version = 2\n[[operation]]", "`version` is 2"),
        ("[op]", "[[op]]"),
        ("[[op]]", "`op[0].source` is missing"),
        (HELPER + "arg_rename = {}", "Did you mean `arg_renames`"),
        (HELPER + 'strategy = "Standard"', "`op[0].strategy`"),
        (HELPER + 'args_trans = { first = "pass" }', "`args_trans`"),
        (HELPER + 'output_rule = "to_numpi"', "Did you mean `to_numpy`"),
        (HELPER + "injected_kwargs = { day = 2020-01-01 }", "injected_kwargs"),
        (HELPER.replace('"fast"', '"fast(); print"'), "`target_func`"),
        (HELPER + HELPER, "two OpSpecs"),
    ],
)
def test_bad_files(project, cli, specs, named):
    project(specs, "import cv2\n")
    code, _, err = cli()
    assert (code, err.count("\n")) == (2, 1)
    assert "specs.toml" in err and named in err


def test_run_reaches_the_project_s_own_functions(project, run_under):
    helpers = "def blur(x, radius): return 'slow'\ndef fast(x, radius): return 'not ' + blur(x, 1)"
    project(HELPER, "from helpers import blur\nprint(blur(1, 2))", helpers=helpers)
    done = run_under({"helpers.blur": "cpu"}, "--output-format", "json")
    assert done.stderr == "not slow\n"
    assert json.loads(done.stdout)["calls"]["helpers.blur"]["device"] == 1
