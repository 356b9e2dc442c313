"""Writes programs that make a given number of array operations, in graphs of several shapes."""

#: How often each place runs, where the source grows with the number of operations.
TURNS = 500

_STEPS = (
    "cv2.flip(image, 1)",
    "cv2.blur(image, (3, 3))",
    "image[::-1]",
    "np.ascontiguousarray(image)",
    "image ^ 1",
)
_LEAF = 10
_DEPTH = 50


def _function(name, steps, ending="image"):
    body = (f"    image = {_STEPS[index % len(_STEPS)]}\n" for index in range(steps))
    return f"def {name}(image):\n{''.join(body)}    return {ending}\n"


def _repeated(operations):
    """Ten places, and ever more turns."""
    return [_function("work", _LEAF)], ["work"], operations // _LEAF


def _wide(operations):
    """Ever more functions side by side."""
    names = [f"work{index}" for index in range(operations // TURNS // _LEAF)]
    return [_function(name, _LEAF) for name in names], names, TURNS


def _deep(operations):
    """One chain of values, through nested functions that grow ever longer."""
    steps = operations // TURNS // _DEPTH
    endings = [*(f"work{index}(image)" for index in range(1, _DEPTH)), "image"]
    functions = [_function(f"work{index}", steps, end) for index, end in enumerate(endings)]
    return functions, ["work0"], TURNS


SHAPES = {"repeated": _repeated, "wide": _wide, "deep": _deep}


def program(shape, operations):
    functions, roots, turns = SHAPES[shape](operations)
    calls = "".join(f"        {name}(image)\n" for name in roots)
    main = (
        "def main():\n    image = cv2.resize(np.zeros((8, 8, 3), np.uint8), (16, 16))\n"
        f"    for _ in range({turns}):\n{calls}"
    )
    parts = ["import cv2\nimport numpy as np\n", *functions, main]
    return "\n\n".join([*parts, 'if __name__ == "__main__":\n    main()\n'])
