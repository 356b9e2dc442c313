"""A float result that is not bit-exact is not a safe fix where something amplifies its error."""

import textwrap
from pathlib import Path

import pytest

from codedag_lint.analysis.arrays import precision
from codedag_lint.analysis.arrays.programs import program_files
from codedag_lint.analysis.arrays.survey import survey
from codedag_lint.analysis.arrays.verdicts import verdict
from codedag_lint.analysis.project import Project
from codedag_lint.catalog.opspec import Parity

HEAD = """
import cv2, torch, numpy as np
def soft(mask):
    return cv2.GaussianBlur(np.float32(mask), (5, 5), 0)
"""

AMPLIFIED = {
    "integer cast": "def f(m): return (soft(m) * 255).astype(np.uint8)",
    "cast to a type that is not known": "def f(m): return soft(m).astype(m.dtype)",
    "unsafe casting": "def f(m, out): np.multiply(soft(m), 255, out=out, casting='unsafe')",
    "formatted as an integer": "def f(m): return '%d' % soft(m)[0, 0]",
    "cast by a scalar type": "def f(m): return np.uint32(soft(m))",
    "filtered into integers": "def f(m): return cv2.boxFilter(soft(m), cv2.CV_16S, (1, 1))",
    "a remainder": "def f(m): return np.fmod(soft(m), 1)",
    "compared in place": "def f(m): return torch.from_numpy(soft(m)).ge_(0.5)",
    "floored by torch": "def f(m): return torch.div(torch.tensor(soft(m)), 2, rounding_mode=m)",
    "negated": "def f(m): return not soft(m)[0, 0]",
    "a list made integers": "def f(ms): return np.array([soft(m) for m in ms], dtype=np.uint8)",
    "nested lists": "def f(m): return np.array([[soft(m)]]).astype(int)",
    "joined lists": "def f(m): return ([m] + [soft(m)])[1] > 0",
    "merged dicts": "def f(m): return {**{'k': soft(m)}}['k'] > 0",
    "got from a dict": "def f(m): return {'k': soft(m)}.get('k') > 0",
    "popped": "def f(m): return [soft(m)].pop() > 0",
    "given to a method, after self": """
        class Cut:
            def cut(self, owner, x): return x > 0.5
        class User:
            def f(self, m): return Cut().cut(self, soft(m))
    """,
    "given to a method, through its class": """
        class Cut:
            def cut(self, x, other): return x > 0.5
        def f(one, m): return Cut.cut(one, soft(m), 1)
    """,
    "rounding": "def f(m): return np.round(soft(m))",
    "comparison": "def f(m): return soft(m)[1:] > 0.5",
    "argmax": "def f(m): return np.stack([soft(m), m]).argmax(0)",
    "threshold": "def f(m): return cv2.threshold(soft(m), 0.5, 1, cv2.THRESH_BINARY)",
    "as a tensor": "def f(m): return torch.from_numpy(soft(m)).long()",
    "encoded": "def f(m): cv2.imwrite('a.png', soft(m))",
    "in a callee": "def g(x): return x.astype(int)\ndef f(m): return g(x=soft(m))",
    "in a list": "def f(ms): return [each > 0 for each in [soft(m) for m in ms]]",
    "stored in integers": "def f(m):\n    out = np.zeros((9, 9), np.uint8)\n    out[:] = soft(m)",
    "added in place": "def f(m, total):\n    total += soft(m)\n    return total > 1",
    "in a compared tuple": "def f(m, best): return (soft(m).mean(), 1) > best",
    "looked for in a list": "def f(m): return 0.5 in [soft(m)[0, 0]]",
    "choosing a tuple": "def f(ms): return max((soft(m).mean(), i) for i, m in enumerate(ms))",
    "choosing by a key": "def f(m): return min([soft(m), m], key=np.sum)",
    "sorted": "def f(m): return sorted([(soft(m).mean(), 'a'), (1, 'b')])",
    "tested by `and`": "def f(m): return soft(m).sum() and 'some'",
    "tested by `or`": "def f(m): return soft(m).sum() or 1",
    "tested after `or`": "def f(m, n): return 1 if n or soft(m).sum() else 2",
    "tested by `while`": "def f(m):\n    while soft(m).sum(): pass",
    "in an f-string": "def f(m): return f'{soft(m).mean():.1f}.png'",
    "in a text that is kept": "def f(m):\n    s = str(soft(m))\n    print(s)\n    return s",
    "by `format`": "def f(m, file): file.write('{:.2f}'.format(soft(m).mean()))",
    "by `%` with a tuple": "def f(m): return '%s %.1f' % (m, soft(m).mean())",
    "saved as text": "def f(m): np.savetxt('a', soft(m), fmt='%.1f')",
    "as a key": "def f(m): return {soft(m).mean(): 1}",
    "as an index": "def f(m, table): return table[soft(m).mean()]",
    "torch's argmax": "def f(m): return torch.max(torch.from_numpy(soft(m)), 1)[1]",
    "torch's argmax as a method": "def f(m): return torch.from_numpy(soft(m)).max(1).indices",
    "halved": "def f(m): return soft(m).astype(np.float16)",
    "after a slice": "def f(m): return (m, soft(m))[1:][0] > 0",
    "after a reversal": "def f(m): return list(reversed([soft(m), m]))[1] > 0",
    "after a pop": "def f(m):\n    both = [m, soft(m)]\n    both.pop(0)\n    return both[0] > 0",
    "among a dict's values": "def f(m): return list({'k': soft(m)}.values())[0] > 0",
    "among a dict's items": "def f(m): return [v[0] > 0 for _, v in {'k': (soft(m), 1)}.items()]",
    "through a loader": """
        class Data(torch.utils.data.Dataset):
            def __getitem__(self, i): return i, soft(i)
        for index, masks in torch.utils.data.DataLoader(Data()):
            masks = masks.long()
    """,
    "by the next transform": """
        def hard(x): return x > 0.5
        steps = [soft, hard]
    """,
}
OUT_OF_SIGHT = {
    "stored in the caller's array": "def f(m, image): image[:] = soft(m)",
    "stored in the caller's dict": "def f(sample): sample['m'] = soft(sample['m'])",
    "stored in an attribute": "def f(m, holder): holder.m = soft(m)",
    "another library": "from PIL import Image\ndef f(m): return Image.fromarray(soft(m))",
    "an unknown function": "def f(m, then): return then(soft(m))",
    "a function of NumPy's that is not known": "def f(m, out): np.put(out, m, soft(m))",
    "a method that is not known": "def f(m, t): return torch.from_numpy(soft(m)).type_as(t)",
    "cast to another tensor's type": "def f(m, t): return torch.from_numpy(soft(m)).to(t.dtype)",
    "as a filling": "def f(m): return np.pad(m, 1, constant_values=soft(m)[0, 0])",
    "as OpenCV's number": "def f(m): return cv2.add(m, float(soft(m)[0, 0]))",
    "added to a view": "def f(m, all):\n    roi = all[:9]\n    roi += soft(m)\n    return all > 1",
    "written to a view": "def f(m, all):\n    part = all[0]\n    np.add(soft(m), 1, out=part)",
    "appended to the caller's list": "def f(m, masks): masks.append(soft(m))",
    "added to the caller's view": "def f(m, to): to += soft(m)\ndef g(m): f(m, m[1:])",
    "added to a view by `ops`": (
        "from codedag_lint import ops\n"
        "def f(m, all):\n    roi = all[:9]\n    roi = ops.operator.iadd(roi, soft(m))"
    ),
    "a class's variable": "class A:\n    m = soft(1)",
    "a loop's target": "def f(m, out):\n    for out[0] in soft(m): pass",
    "moved up by `del`": "def f(m):\n    both = [m, soft(m)]\n    del both[0]",
    "a phase": "def f(m): return np.arctan2(soft(m), m)",
    "a difference as a divisor": "def f(m): return m / (soft(m * m) - m * m + 1e-3)",
    "the root of a difference": "def f(m): return np.sqrt(np.abs(np.subtract(m, soft(m))))",
    "a difference to a low power": "def f(m): return (soft(m).mean() - m) ** 0.5",
    "in place": "def f(m):\n    t = torch.tensor(soft(m))\n    t -= m\n    return t.log()",
    "mapped": "def f(ms): return list(map(soft, ms))",
    "by a lambda": "f = lambda m: soft(m)",
    "by a property": "class A:\n    @property\n    def m(self): return soft(1)",
}
HARMLESS = {
    "returned": "def f(m): return soft(m) * 2",
    "its shape is compared": "def f(m): return soft(m).shape[0] > 2, soft(m) is None",
    "to a device": "def f(m, device): return torch.from_numpy(soft(m)).permute(1, 0).to(device)",
    "summed up": "def f(m):\n    total = np.zeros(9)\n    total += soft(m)\n    return total",
    "its neighbour is got": "def f(m): return {'k': soft(m), 'n': 1}.get('n') > 0",
    "saved": "def f(m, to): np.savez(to, m=soft(m)); np.save(to, soft(m)); torch.save(soft(m), to)",
    "printed": "def f(m): print(f'{soft(m).mean():.3f}', '%s %f' % (m, soft(m).max()))",
    "logged": "def f(m, log):\n    s = 'at ' + str(soft(m))\n    s += '.'\n    log.info(s)",
    "a default": "def f(m, given): return given or soft(m)",
    "its dict has a key": "def f(m): return 'k' in {'k': soft(m)}",
    "the greatest": "def f(m): return max(soft(m).max(0).sum(), 1), max([soft(m).min(), 2])",
    "a squared difference": "def f(m): return (soft(m) - m) ** 2 / m",
    "the root of a mean difference": "def f(m): return np.sqrt(np.mean((soft(m) - m) ** 2))",
    "divided by its range": "def f(m):\n    x = soft(m)\n    return x / (x.max() - x.min())",
    "standardised": "def f(m):\n    x = soft(m) - m\n    return x / x.std()",
    "a constant is subtracted": "def f(m): return m / (2 - soft(m))",
    "float cast": "def f(m): return soft(m).astype(np.float64)",
    "its neighbour is compared": """
        def g(m): return soft(m), 3
        def f(m):
            mask, label = g(m)
            return mask, label == 3
    """,
}


def fixed(lint, tmp_path, files, *options):
    lint(files, "--select", "CDL101", "--fix", *options)
    return (tmp_path / "main.py").read_text()


@pytest.mark.parametrize("code", AMPLIFIED.values(), ids=AMPLIFIED)
def test_amplified_error_needs_unsafe_fixes(lint, tmp_path, code):
    text = HEAD + textwrap.dedent(code)
    assert "ops.cv2.GaussianBlur" not in fixed(lint, tmp_path, text)
    assert "ops.cv2.GaussianBlur" in fixed(lint, tmp_path, text, "--unsafe-fixes")


@pytest.mark.parametrize("code", OUT_OF_SIGHT.values(), ids=OUT_OF_SIGHT)
def test_a_result_that_goes_out_of_sight_stays_exact(lint, tmp_path, code):
    assert "(5, 5), 0, exact=True)" in fixed(lint, tmp_path, HEAD + code)


@pytest.mark.parametrize("code", HARMLESS.values(), ids=HARMLESS)
def test_otherwise_it_is_safe(lint, tmp_path, code):
    text = fixed(lint, tmp_path, HEAD + textwrap.dedent(code))
    assert "ops.cv2.GaussianBlur(np.float32(mask), (5, 5), 0)" in text


def test_a_caller_in_another_file_counts(lint, tmp_path):
    files = {"main.py": HEAD, "user.py": "from main import soft\nlabels = soft(1).astype('uint8')"}
    assert "ops" not in fixed(lint, tmp_path, files)


def test_a_global_that_another_file_imports_stays_exact(lint, tmp_path):
    files = {"main.py": f"{HEAD}MASK = soft(1)", "user.py": "from main import MASK\nMASK > 0"}
    assert "exact=True" in fixed(lint, tmp_path, files)


@pytest.mark.parametrize("use", ["unknown(soft(1))", "soft(1) > 0", "map(soft, [])"])
def test_a_verdict_for_one_program_ignores_its_neighbours(tree, use):
    root = tree({
        "pyproject.toml": "",
        "masks.py": HEAD,
        "other.py": f"from masks import soft\n{use}",
        "alone.py": "import masks\nprint(masks.soft(1))",
        "both.py": "import masks\ndef later(): import other",
    })  # fmt: skip
    project = Project()
    *_, blur = survey(project.load(root / "masks.py").scope)
    alone, both = (program_files([project.load(root / f"{n}.py")]) for n in ("alone", "both"))
    assert verdict(blur, alone).parity is Parity.CLOSE
    assert verdict(blur, both) == verdict(blur) != verdict(blur, alone)


@pytest.mark.parametrize(
    ("argument", "flags"),
    [("m", ", exact=True"), ("cv2.imread(m)", ""), ("cv2.imread(m, -1)", ", exact=True")],
)
def test_input_that_may_be_float_asks_for_exact_kernels(lint, tmp_path, argument, flags):
    text = f"import cv2\ndef f(m): return cv2.blur({argument}, (3, 3)) > 9"
    assert f"ops.cv2.blur({argument}, (3, 3){flags}) > 9" in fixed(lint, tmp_path, text)


def test_approximate_mode_is_opt_in(lint, tmp_path):
    text = "import cv2\ndef f(m): return cv2.resize(m, (9, 9), interpolation=cv2.INTER_CUBIC)"
    assert "ops" not in fixed(lint, tmp_path, text)
    assert "approximate=True" in fixed(lint, tmp_path, text, "--unsafe-fixes")


@pytest.mark.parametrize(("bins", "flags"), [("S", ", exact=True"), ("np.dot(bank, S)", "")])
def test_the_logarithm_of_single_bins_needs_the_original_transform(lint, tmp_path, bins, flags):
    text = "import librosa, numpy as np\ndef f(y, bank):\n    S = np.abs(librosa.stft(y))\n"
    assert f"stft(y{flags})" in fixed(lint, tmp_path, f"{text}    return np.log({bins})")


def test_a_log_mel_pipeline_that_saves_its_features_may_use_close_kernels(lint, tmp_path):
    program = Path(__file__).parents[1] / "pipelines" / "programs" / "audio_logmel.py"
    text = fixed(lint, tmp_path, program.read_text())
    assert "ops.librosa.feature.melspectrogram" in text
    assert "exact=True" not in text


@pytest.mark.parametrize(
    ("call", "parity"),
    [
        ("librosa.feature.mfcc(y=x)", "leaves `librosa.feature.mfcc` on the host"),
        ("cv2.blur(np.float32(x), (3, 3))", "leaves `cv2.blur` on the host"),
        ("cv2.blur(x, (3, 3))", "floats that would differ keep to the original"),
    ],
)
def test_a_fix_that_can_run_no_kernel_says_so(lint, call, parity):
    [finding] = lint(f"import cv2, librosa, numpy as np\ndef f(x, then): then({call})")
    assert parity in finding["message"]


def test_the_calls_of_a_chain_share_one_walk(lint, monkeypatch):
    asked, dependents = [], precision.dependents
    monkeypatch.setattr(precision, "dependents", lambda e: asked.append(e) or dependents(e))
    assert lint("import cv2\ndef f(x):\n" + "    x = cv2.blur(x, (3, 3))\n" * 40 + "    return x")
    assert len(asked) == len(set(asked)) > 40
