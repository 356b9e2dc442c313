"""Graphs to draw, and a reader of pictures."""

from xml.etree import ElementTree

import pytest

from codedag_lint import DAGBuilder


class Picture:
    def __init__(self, markup):
        self.root = ElementTree.fromstring(markup)
        self.text = " ".join(self.lines(self.root))
        self.width = float(self.root.get("width").removesuffix("pt"))

    @staticmethod
    def lines(part):
        return [text.text for text in part.findall(".//{*}text")]

    def parts(self, kind):
        return [part for part in self.root.findall(".//{*}g") if part.get("class") == kind]

    def named(self, name, kind="node"):
        (part,) = [part for part in self.parts(kind) if self.lines(part)[0] == name]
        return part

    def outline(self, name, kind="node"):
        return next(child for child in self.named(name, kind) if "title" not in child.tag)


@pytest.fixture
def picture():
    return Picture


@pytest.fixture
def samples():
    """The unfolded trace of a loader that reads, resizes and scales `count` images."""

    def build(count):
        builder = DAGBuilder()
        steps = [
            ("cv2.imread", "function_call", 0.007),
            ("cv2.resize", "function_call", 0.002),
            ("operator.truediv", "operator", 0.001),
        ]
        for index in range(count):
            load, value = builder.add_function_node("load", "load"), None
            for row, (name, kind, seconds) in enumerate(steps, 10):
                place = {"context": f"load->{name}", "filename": "/work/data.py", "row": row}
                step = builder.add_node(name, kind, {"execution_time": seconds}, place)
                builder.add_edge(load, step, "calls")
                if value is not None:
                    builder.add_edge(value, step, "uses")
                shape = [100 + index if value is None else 32, 64]
                kind = "creates" if value is None else "produces"
                value = builder.add_variable_node("img", row, {"shape": shape, "dtype": "uint8"})
                builder.add_edge(step, value, kind)
        return builder.dag

    return build
