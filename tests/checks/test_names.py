"""Calls are known by what their names mean, not by how they are spelt."""

import pytest

CASES = {
    "alias": "import cv2 as vision\ndef f(x): return vision.flip(x, 1)  # !",
    "from import": "from cv2 import flip as mirror\ndef f(x): return mirror(x, 1)  # !",
    "star import": "from cv2 import *\ndef f(x): return GaussianBlur(x, (3, 3), 0)  # !",
    "assigned": "import cv2\nmirror = cv2.flip\ndef f(x): return mirror(x, 1)  # !",
    "inside a function": "def f(x):\n    import cv2\n    return cv2.flip(x, 1)  # !",
    "under try": """
        try:
            import cv2
        except ImportError:
            cv2 = None
        def f(x): return cv2.flip(x, 1)  # !
    """,
    "partial": """
        import cv2
        from functools import partial
        shrink = partial(cv2.resize, dsize=(8, 8))
        def f(x): return shrink(x)  # !
    """,
    "never imported": "def f(x): return cv2.flip(x, 1)",
    "another library": "import mylib as cv2\ndef f(x): return cv2.flip(x, 1)",
    "parameter shadows": "import cv2\ndef f(x, cv2): return cv2.flip(x, 1)",
    "definition shadows": "from cv2 import flip\ndef flip(x, n): ...\ndef f(x): return flip(x, 1)",
    "comprehension shadows": "import cv2\ndef f(x, libs): return [cv2.flip(x, 1) for cv2 in libs]",
    "imported in another function": "def g():\n    import cv2\ndef f(x): return cv2.flip(x, 1)",
    "class attribute does not shadow": """
        import cv2
        class A:
            cv2 = None
            def f(self, x): return cv2.flip(x, 1)  # !
    """,
    "in a string": "import cv2\ntext = 'cv2.flip(x, 1)'  # cv2.flip(x, 1)",
    "own module called cv2": {
        "cv2.py": "def flip(x, n): ...",
        "main.py": "import cv2\ncv2.flip(1, 1)",
    },
}


@pytest.mark.parametrize("files", CASES.values(), ids=CASES)
def test_resolution(marked, files):
    marked("migratable-call", files)


@pytest.mark.parametrize("use", ["from lib import turn", "from lib.compat import *"])
def test_one_file_follows_re_exports(marked, use):
    files = {
        "lib/__init__.py": "from .compat import turn",
        "lib/compat.py": "from cv2 import flip as turn",
        "main.py": f"{use}\ndef f(x): return turn(x, 1)  # !",
    }
    marked("migratable-call", files, paths=["main.py"])


def test_circular_imports_end(marked):
    marked("migratable-call", {"a.py": "from b import f\nf(1)", "b.py": "from a import f\nf(2)"})
