"""The text of a fix: comments, layout and imports."""

import textwrap

import pytest

HEAD = "import cv2\nimport numpy as np\n"
OPS = "from codedag_lint import ops\n"


@pytest.fixture
def fix(tree, cli):
    def run(text, *options, **others):
        root = tree({"pyproject.toml": "", "main.py": text.encode(), **others})
        cli("main.py", "--fix", "--no-cache", *options)
        result = (root / "main.py").read_bytes().decode()
        cli("main.py", "--fix", "--no-cache", *options)
        assert (root / "main.py").read_bytes().decode() == result
        return result

    return run


BODIES = {
    "odd spacing": ("return cv2.flip( x,1 )  # why", "return ops.cv2.flip( x,1 )  # why"),
    "parentheses go": (
        "return (x - m) / (s + 1)",
        "return ops.operator.truediv(ops.operator.sub(x, m, keep=True), s + 1)",
    ),
    "as a receiver": ("return (x * 2).tolist()", "return ops.operator.mul(x, 2).tolist()"),
    "around the whole": (
        "y = (x * 2)\nreturn(x / 2), y",
        "y = ops.operator.mul(x, 2)\nreturn(ops.operator.truediv(x, 2)), y",
    ),
    "arguments under the first": (
        "return cv2.blur(x,  # image\n                m, '''\n                a'''.n)",
        "return ops.cv2.blur(x,  # image\n                    m, '''\n                a'''.n)",
    ),
    "those of a method": (
        "return x.clip(m,\n              s)",
        "return ops.ndarray.clip(x, m,\n                        s)",
    ),
    "against a keyword": ("return(x)*2", "return ops.operator.mul(x, 2)"),
    "operator on the next line": (
        "return (x  # image\n        - m)",
        "return (ops.operator.sub(x,  # image\n        m))",
    ),
    "backslash": ("return x * \\\n    2", "return ops.operator.mul(x, \\\n    2)"),
    "method on the next line": (
        "return (x  # image\n        .clip(0, 9))",
        "return (ops.ndarray.clip(x,  # image\n        0, 9))",
    ),
    "an argument on each line": (
        "y = cv2.flip(\n    x,  # image\n    1,  # sideways\n)\nreturn cv2.flip(y, 0)",
        "y = ops.cv2.flip(\n    x,  # image\n    1,  # sideways\n    keep=True,\n)\n"
        "return ops.cv2.flip(y, 0)",
    ),
    "in place": (
        "y = x * 2\ny -= 1, 2, 3\nreturn y",
        "y = ops.operator.mul(x, 2, keep=True)\ny = ops.operator.isub(y, (1, 2, 3))\nreturn y",
    ),
    "generator": ("return cv2.merge(c for c in m)", "return ops.cv2.merge(c for c in m)"),
    "text that is not ASCII": ("return 'é🙂', x / 2", "return 'é🙂', ops.operator.truediv(x, 2)"),
    "a destination is never kept": (
        "y = cv2.flip(x, 1, m)\nreturn cv2.flip(y, 0)",
        "y = ops.cv2.flip(x, 1, m)\nreturn ops.cv2.flip(y, 0)",
    ),
}


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(("before", "after"), BODIES.values(), ids=BODIES)
def test_body(fix, before, after, newline):
    def module(imports, body):
        function = "def f(p, m, s):\n    x = cv2.imread(p)\n" + textwrap.indent(body, "    ")
        return f"{imports}{function}\n".replace("\n", newline)

    assert fix(module(HEAD, before)) == module(HEAD + OPS, after)


USE, USED = "def f(x): return cv2.flip(x, 1)\n", "def f(x): return ops.cv2.flip(x, 1)\n"
MODULES = {
    "an import that the fix leaves unused goes": (
        "import os, cv2\n" + USE,
        f"import os\n{OPS}{USED}",
    ),
    "its comment stays": ("import cv2  # vision\n" + USE, f"# vision\n{OPS}{USED}"),
    "a probe stays": (
        "try:\n    import cv2\nexcept ImportError:\n    cv2 = None\n" + USE,
        f"{OPS}try:\n    import cv2\nexcept ImportError:\n    cv2 = None\n{USED}",
    ),
    "an export stays": (
        "import cv2\n__all__ = ['cv2']\n" + USE,
        f"import cv2\n{OPS}__all__ = ['cv2']\n{USED}",
    ),
    "the name is taken": (
        "import cv2\nfrom torchvision import ops\n" + USE,
        "from torchvision import ops\nfrom codedag_lint import ops as codedag_ops\n"
        + USED.replace("ops", "codedag_ops"),
    ),
    "already imported": (
        "import cv2\nfrom codedag_lint import ops as fast\n" + USE,
        "from codedag_lint import ops as fast\n" + USED.replace("ops", "fast"),
    ),
    "after the docstring": (
        '"""Doc."""\ndef f(x):\n    import cv2\n    return cv2.flip(x, 1)\n',
        f'"""Doc."""\n\n{OPS}def f(x):\n    return ops.cv2.flip(x, 1)\n',
    ),
    "before the first use": (
        "import cv2; y = cv2.flip(x, 1)\nimport os\n",
        "import cv2; from codedag_lint import ops; y = ops.cv2.flip(x, 1)\nimport os\n",
    ),
}


@pytest.mark.parametrize(("before", "after"), MODULES.values(), ids=MODULES)
def test_imports(fix, before, after):
    assert fix(before) == after


@pytest.mark.parametrize(
    "user", ["from main import cv2", "import main\nmain.cv2.imread('a')", "patch('main.cv2.flip')"]
)
def test_an_import_that_another_file_relies_on_stays(fix, user):
    assert fix("import cv2\n" + USE, **{"user.py": user}) == f"import cv2\n{OPS}{USED}"


def test_ops_does_not_leak_through_a_star_import(fix):
    user = "from torchvision import ops\nfrom main import *"
    assert "import ops as codedag_ops" in fix("import cv2\n" + USE, **{"user.py": user})


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("def f(x): return f'{cv2.flip(x, 1)}'", "f-string"),
        ("import torch\n@torch.compile\ndef f(x): return cv2.flip(x, 1)", "torch.compile"),
        ("import functools\ng = functools.partial(cv2.flip, flipCode=1)\ng(x)", "partial"),
        ("def f(x): return (cv2  # why\n    .flip(x, 1))", "comment"),
        ("old = cv2.flip\ncv2.flip = lambda x, n: old(x.copy(), n)", "replaces"),
    ],
)
def test_a_refusal_says_why(fix, cli, text, reason):
    assert fix(HEAD + text) == HEAD + text
    (line,) = [each for each in cli("main.py").out.splitlines() if "no fix:" in each]
    assert reason in line


@pytest.mark.parametrize(
    "line", ['print(f"{d["a"]} {cv2.flip(x, 1)}")', 'print(cv2.flip(d[f"{d["a"]}"], 1))']
)
def test_a_newer_f_string_is_promised_no_fix_that_is_then_refused(lint, tmp_path, line):
    code = f"import cv2\ndef f(x, d):\n    {line}\n    return cv2.blur(x, (3, 3))\n"
    unfixable = [each["refusal"] for each in lint(code) if each["fix"] is None]
    assert [each["refusal"] for each in lint(code, "--fix")] == unfixable
    assert "ops.cv2.blur" in (tmp_path / "main.py").read_text()


def test_a_long_sum_is_rewritten_only_as_deep_as_python_can_parse(fix):
    text = fix(f"{HEAD}def f(p):\n    x = cv2.imread(p)\n    return x{' + x' * 300}\n")
    assert "ops.operator.add" in text
    compile(text, "main.py", "exec")


def test_a_script_inside_a_package_is_not_given_an_import_that_it_may_lack(tree, cli):
    script = f"import cv2\n{USE}if __name__ == '__main__':\n    f(1)\n"
    root = tree({"pyproject.toml": "", "pkg/__init__.py": "", "pkg/a.py": script})
    assert "config key `src`" in cli("--fix", "--vendor-ops", "pkg/_ops").out
    assert (root / "pkg/a.py").read_text() == script
