"""Transforms that write the image into the dict that they are given."""

import textwrap

import pytest

from tests.tails.harness import PRELUDE, assert_same, batches, counted
from tests.tails.programs import LOADER, WRITERS

ONLY = ("--select", "CDL107")


def program(body, steps="load, scale, to_tensor"):
    return WRITERS + textwrap.dedent("""
        class Sample(dict):
            pass

        class Data(Base):
            transform = T.Compose([{}])

            def __init__(self):
                self.records = [{{"id": index}} for index in range(10)]

            def record(self, index):
                return self.records[index // 2]

            def __getitem__(self, index):
        {}
        """).format(steps, textwrap.indent(body, " " * 8))  # fmt: skip


def test_a_dict_that_outlives_its_sample_holds_real_images(versions):
    body = "sample = self.record(index)\nreturn self.transform(sample)"
    theirs, ours = (each.loader() for each in versions(program(body) + LOADER))
    assert_same(batches(ours), batches(theirs))
    assert_same(ours.dataset.records, theirs.dataset.records)


def test_a_dict_of_another_class_is_given_real_images(versions):
    original, fixed = versions(program("return self.transform(Sample(id=index))") + LOADER)
    assert_same(batches(fixed.loader()), batches(original.loader()))
    assert counted() == {"nothing deferred": 3}


def test_a_dict_that_the_caller_keeps_is_given_real_images(versions):
    source = program("return self.transform({'id': index})") + textwrap.dedent("""
        class Looking(Data):
            def __getitem__(self, index):
                sample = {"id": index}
                ops.tail.step(self.transform)(sample)
                return isinstance(sample["image"], torch.Tensor)
    """)
    _, fixed = versions(f"from codedag_lint import ops\n{source}{LOADER}")
    assert next(iter(fixed.ops.tail.DataLoader(fixed.Looking(), 4))).all()


def test_a_handler_finds_a_real_image(versions):
    failing = "def check(sample):\n    sample['id'] = 1 // (sample['id'] % 3)\n    return sample\n"
    body = """\
sample = {"id": index}
try:
    sample = self.transform(sample)
except ZeroDivisionError:
    sample = to_tensor(sample)
return sample"""
    original, fixed = versions(failing + program(body, "load, scale, check, to_tensor") + LOADER)
    assert_same(batches(fixed.loader()), batches(original.loader()))


@pytest.mark.parametrize(
    "body",
    [
        "return self.transform(self.records[index])",
        "sample = self.records[index]\nreturn self.transform(sample)",
        "sample = self.cache.get(index)\nreturn self.transform(sample)",
        "sample = {'id': index}\nresult = self.transform(sample)\nreturn result, sample['image']",
        "sample = {'id': index}\nsame = sample\nsample = self.transform(sample)\nreturn sample",
        "sample = {'id': index}\nfor _ in 'ab':\n    last = self.transform(sample)\nreturn last",
        "sample = {'id': index}\nreturn self.transform(sample), self.transform(sample)",
    ],
)
def test_a_dict_that_is_looked_at_again_gets_no_fix(body, lint, cli):
    assert [each["fix"] for each in lint(PRELUDE + program(body) + LOADER, *ONLY)] == [None]
    assert "side effect" in cli("main.py", "--no-cache", *ONLY).out.partition("no fix:")[2]


@pytest.mark.parametrize(
    "edit",
    [
        ("    return result\n", "    return result, sample\n"),
        ("ops.tail.store(", "ops.tail.defer("),
    ],
)
def test_an_edit_that_lets_the_dict_be_seen_is_an_error(edit, tree, cli, lint):
    body = "sample = {'id': index}\nresult = self.transform(sample)\nreturn result"
    root = tree({"pyproject.toml": "", "main.py": PRELUDE + program(body) + LOADER})
    cli("--fix", "--no-cache", *ONLY)
    edited = (root / "main.py").read_text().replace(*edit)
    assert "error" in [each["severity"] for each in lint(edited, *ONLY)]
