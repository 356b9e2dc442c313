"""Random pipelines give the same results after `--fix`, with the kernels running."""

import random

import numpy as np
import pytest

NAMES = ("a", "b", "c")
EXPRESSIONS = (
    "cv2.flip({x}, 1)",
    "cv2.medianBlur({x}, 3)",
    "cv2.blur({x}, (3, 3))",
    "cv2.merge(cv2.split({x}))",
    "cv2.threshold({x}, 90, 200, cv2.THRESH_TRUNC)[1]",
    "cv2.flip({x}, 0, {y})",
    "cv2.flip({x}, 0) if flag else {y}",
    "{x} + {y}",
    "np.clip({x} * 1.5 - {y}, 0, 255).astype(np.uint8)",
    "{x}.astype(np.uint8, copy=False)",
    "{x}.transpose(1, 0, 2)",
    "np.ascontiguousarray({x})",
    "{x}.copy()",
    "np.flip({x}, 1)",
    "np.rot90({x})",
    "{x}.reshape(-1, 3).reshape(6, 6, 3)",
    "np.expand_dims({x}, 0).squeeze(0)",
    "np.asarray({x})",
    "np.array({x})",
    "np.dstack(np.split({x}, 3, 2))",
    "np.split({x}, 1)[0]",
    "np.pad({x}, ((1, 0), (0, 0), (0, 0)), 'edge')[:6]",
    "np.maximum({x}, {y}, out={y})",
    "np.where(np.logical_and({x}, {y} % 2), {x}, {y})",
    "{x} ** 2 % 7",
    "np.round({x})",
    "(np.sqrt({x} / 255) * 255).round().astype(np.uint8)",
    "(np.log1p({x} / 3) * 50).astype(np.uint8)",
    "{x} - {y}.min(axis=(0, 1))[1]",
    "{x} if ({y} / 7).mean() > 18 else {y}",
    "{x} + np.ones({y}.shape, np.uint8)",
    "{x} + np.zeros_like({y})",
    "{x} @ np.eye(*{y}.shape[2:], dtype=np.uint8)",
    "{x}[::-1]",
    "{x}",
)
STATEMENTS = (
    "{x} += {y}",
    "{x} -= 3",
    "{x}[0] = 7",
    "seen.append({x})",
    "seen.append({x}.strides)",
    "later.append(lambda: {x})",
    "fail(flag)",
)


def block(rng, depth):
    lines = []
    for _ in range(rng.randint(2, 5)):
        names = {"x": rng.choice(NAMES), "y": rng.choice(NAMES)}
        roll = rng.random()
        if roll < 0.65 or not depth:
            target = rng.choice([names["x"], *NAMES])
            lines.append(f"{target} = {rng.choice(EXPRESSIONS).format(**names)}")
        elif roll < 0.82:
            lines.append(rng.choice(STATEMENTS).format(**names))
        else:
            heads = rng.choice(
                [["if flag:", "else:"], ["for _ in range(flag * 2):"], ["try:", "except KeyError:"]]
            )
            for head in heads:
                lines += [head, *(f"    {line}" for line in block(rng, depth - 1))]
    return lines


def program(seeds):
    lines = ["import cv2", "import numpy as np", "def fail(flag):", "    return {0: 0}[flag]"]
    for seed in seeds:
        rng = random.Random(seed)
        body = [*block(rng, 2), *block(rng, 2), f"return {rng.choice(NAMES)}"]
        lines += [f"def f{seed}(a, b, flag, seen, later):", "    c = cv2.flip(a, 0)"]
        lines += [f"    {line}" for line in body]
    return "\n".join(lines) + "\n"


def outcome(function, flag):
    a, b = np.random.default_rng(0).integers(0, 256, (2, 6, 6, 3), dtype=np.uint8)
    seen, later = [], []
    try:
        result = function(a, b, flag, seen, later)
    except Exception as error:
        result = type(error)
    values = [result, a, b, *seen, *(each() for each in later)]
    arrays = [each for each in values if isinstance(each, np.ndarray)]
    sharing = [np.shares_memory(one, other) for one in arrays for other in arrays]
    return [(v.tolist(), v.dtype) if isinstance(v, np.ndarray) else v for v in values], sharing


@pytest.mark.parametrize("first", range(0, 120, 20))
def test_fixed_equals_original(tree, cli, monkeypatch, first):
    from codedag_lint.ops import _kept

    seeds = range(first, first + 20)
    text = program(seeds)
    path = tree({"main.py": text}) / "main.py"
    cli("main.py", "--fix", "--no-cache")
    assert "[*]" not in cli("main.py", "--no-cache").out
    assert path.read_text().count("keep=True") > len(seeds)
    original, fixed = {}, {}
    exec(text, original)
    exec(path.read_text(), fixed)
    monkeypatch.setenv("CODEDAG_DEVICE", "cpu")
    monkeypatch.setattr(_kept, "in_use", False)
    for name in (f"f{seed}" for seed in seeds):
        for flag in (0, 1):
            assert outcome(fixed[name], flag) == outcome(original[name], flag), name
    assert _kept.in_use
