"""The scripts in twins/ give the same values on four simulated ranks as on four real ones."""

import json
import math
import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
RANKS = 4
#: With the tolerance. gloo sums in another order, which matters only where numbers are not whole.
TWINS = {"calls": 0, "random_programs": 0, "training": 1e-4}


def is_close(ours, real, tolerance):
    if isinstance(ours, list) and isinstance(real, list) and len(ours) == len(real):
        return all(is_close(*pair, tolerance) for pair in zip(ours, real, strict=True))
    if isinstance(ours, float) and isinstance(real, float):
        return math.isclose(ours, real, rel_tol=tolerance, abs_tol=tolerance)
    return ours == real


def test_values_are_those_of_gloo(warm, tree, tmp_path):
    """One test for all of them, so that parallel workers do not each start gloo."""
    scripts = [HERE / "twins" / f"{name}.py" for name in TWINS]
    (tmp_path / "gloo").mkdir()
    variables = os.environ | {"CUDA_VISIBLE_DEVICES": "", "PYTHONDONTWRITEBYTECODE": "1"}
    command = [sys.executable, HERE / "gloo.py", str(RANKS), *scripts]
    subprocess.run(command, cwd=tmp_path / "gloo", env=variables, check=True, timeout=540)
    differences = []
    for script in scripts:
        result = warm("--simulate", script, "--ranks", RANKS, "--isolated", "--quiet")
        assert (result.code, result.out) == (0, ""), result.err
        for name in (f"{script.stem}.{rank}.json" for rank in range(RANKS)):
            ours, real = (json.loads(Path(place, name).read_text()) for place in (".", "gloo"))
            assert ours.keys() == real.keys() != set()
            differences += [
                f"{name}, {scene}: {ours[scene]} for {real[scene]}"
                for scene in real
                if not is_close(ours[scene], real[scene], TWINS[script.stem])
            ]
    assert not differences, "\n".join(differences)
