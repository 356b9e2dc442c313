"""What `batchable-tail` reports, refuses and writes."""

import re
import textwrap

import pytest

from tests.tails.harness import PRELUDE
from tests.tails.programs import LOADER, PLAIN

ONLY = ("--select", "CDL107")


def program(body, loader="DataLoader(Data(), batch_size=4)"):
    method = textwrap.indent(textwrap.dedent(body).strip(), " " * 8)
    return f"{PRELUDE}class Data(Base):\n    def __getitem__(self, index):\n{method}\n\n{loader}\n"


@pytest.fixture
def fixed(lint, tmp_path):
    def run(source):
        assert lint(source, *ONLY, "--fix") == []
        return (tmp_path / "main.py").read_bytes().decode()

    return run


def test_it_shows_the_path_the_cut_and_the_bytes(lint):
    (finding,) = lint(
        program("return cv2.resize(photo(index), (64, 32)).astype('float32') / 255"), *ONLY
    )
    assert "1 byte a value instead of 4 (at least 18,432 bytes less" in finding["message"]
    assert [each["message"] for each in finding["related"]] == [
        "This loader reads `Data`",
        "Each sample comes from `Data.__getitem__`",
        "The cut falls before `.astype`",
    ]


@pytest.mark.parametrize(
    "body",
    [
        "return torch.tensor(self.rows[index]).float(), self.labels[index] / 10",
        "return photo(index), np.array(self.boxes[index], np.float32) / 640",
        "return torch.from_numpy(photo(index)).permute(2, 0, 1)",
        "print((photo(index) / 255).mean())\nreturn index",
        "return cv2.flip(photo(index), 1)",
        "return cv2.imread(index, cv2.IMREAD_UNCHANGED).astype(np.float32) / 1000",
        "return np.zeros((9, 9, 3)) / 255",
    ],
)
def test_no_tail(body, lint):
    assert lint(program(body), *ONLY) == []


@pytest.mark.parametrize(
    ("use", "reason"),
    [
        ("self.cache[index] = image", "side effect"),
        ("self.seen.append(image)", "side effect"),
        ("cv2.imwrite('last.png', image)", "side effect"),
        ("global last\nlast = image", "side effect"),
        ("sample = self.samples[index]\nsample['image'] = image", "side effect"),
        ("image = image[image > 0]", "shape depends on its values"),
        ("image = image - image.mean()", "needs all of its values"),
        ("image += np.random.normal(0, 0.1, size=image.shape)", "noise for each pixel"),
        ("noise = np.random.randn(*image.shape)\nimage = image + noise / 9", "noise"),
        ("image = image[:index]", "is cropped"),
        ("image[:9] = 0", "is changed in part"),
        ("image = cv2.GaussianBlur(image, (3, 3), 0)", "`cv2.GaussianBlur`"),
        ("image = self.other.adjust(image)", "`adjust`"),
        ("image = torch.randint(1, 3, ()) * image", "a calculation"),
        ("image = self.gain * image", "a calculation"),
        ("if torch.is_tensor(image):\n    index = 0", "depends on its type"),
        ("show = lambda: image", "nested scope"),
        ("sample = {'a': image}\nself.other.fill(sample)", "`fill`"),
    ],
)
def test_an_obstacle_is_named(use, reason, lint, cli):
    source = program(f"image = photo(index).astype(np.float32) / 255\n{use}\nreturn image")
    (finding,) = lint(source, *ONLY)
    assert finding["fix"] is None
    assert reason in cli("main.py", "--no-cache", *ONLY).out.partition("no fix:")[2]


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (("DataLoader(Data(), batch_size=4", "print(Data()"), "no `DataLoader` is seen"),
        (("batch_size=4", "batch_size=None"), "makes no batches"),
        (
            ("def loader(", "class DataLoader(torch.utils.data.DataLoader): ...\ndef loader("),
            "plain call",
        ),
        (("    def __getitem__", "    @remember\n    def __getitem__"), "decorator `remember`"),
    ],
)
def test_a_tail_that_no_loader_of_ours_would_reach(change, reason, lint, cli):
    source = PRELUDE.replace("DataLoader, ", "") if "plain" in reason else PRELUDE
    (finding,) = lint((source + PLAIN + LOADER).replace(*change), *ONLY)
    assert finding["fix"] is None
    assert reason in cli("main.py", "--no-cache", *ONLY).out


def test_a_subclass_with_an_obstacle_does_not_hide_the_fix_of_its_base(lint):
    noisy = """
class Noisy(Data):
    def __getitem__(self, index):
        image, label = super().__getitem__(index)
        return image + torch.randn_like(image), label

DataLoader(Noisy())
"""
    (finding,) = lint(PRELUDE + PLAIN + LOADER + noisy, *ONLY)
    assert finding["fix"]


def test_a_function_that_is_scripted_gets_no_marks(lint):
    source = program(
        "return scale(photo(index))", "DataLoader(Data())\ndef scale(x): return x / 255"
    )
    other = "import torch, main\ntorch.jit.script(main.scale)\n"
    assert [each["fix"] for each in lint({"main.py": source, "export.py": other}, *ONLY)] == [None]


def test_a_tail_of_floats_is_reported_where_it_makes_the_tensor(marked):
    marked("CDL107", {
        "images.py": """
            import cv2, numpy as np, torch
            def decode(path, floats=False):
                image = cv2.imread(path)
                if floats:
                    image = image.astype(np.float32) / 255.
                return image
            def as_tensor(image):
                return torch.from_numpy(image.transpose(2, 0, 1)).float()
        """,
        "data.py": """
            from torch.utils import data
            from images import decode, as_tensor
            class Crops(data.Dataset):
                def __getitem__(self, index):
                    image = decode(index, floats=True)[:64, :64]
                    return {"image": as_tensor(image)}  # !
        """,
    })  # fmt: skip


@pytest.mark.parametrize(
    ("loop", "keys"),
    [
        ("for batch in loader: use(batch['a'].to(device), batch['b'])", '"a"'),
        (
            "for i, b in enumerate(tqdm(loader)): use(b['a'].cuda(), b['b'].to(device=d))",
            '"a", "b"',
        ),
        (
            "def run(data):\n for b in data: x = b['b']; use(len(x), x.to('cuda'))\nrun(loader)",
            '"b"',
        ),
        ("for batch in loader: use(batch['a'].to(dtype), batch['b'].to(torch.half))", ""),
        ("for batch in loader: use(batch['a'].to(device), batch['a'].numpy())", ""),
        ("for batch in loader: use(batch['a'].to(device), batch)", ""),
        ("for batch in loader: use(batch['a'].to(device))\nplot(next(iter(loader)))", ""),
        ("for batch in loader: use(batch['a'].to(device))\naccelerator.prepare(loader)", ""),
        ("for b in loader:\n x = b['a']\n if gpu: x = x.cuda()\n use(x)", ""),
    ],
)
def test_what_may_arrive_on_the_device(loop, keys, fixed):
    body = "return {'a': photo(index) / 255, 'b': photo(0) / 255}"
    text = fixed(program(body, f"from tqdm import tqdm\nloader = DataLoader(Data(), 4)\n{loop}"))
    assert f"ops.tail.DataLoader(Data(), 4{keys and f', to_device=[{keys}]'})" in text


TRAINER = """
class Trainer:
    def __init__(self, model, batches):
        self.batches = batches

    def fit(self):
        self.batches.sampler.set_epoch(len(self.batches))
        for images in self.batches:
            images.cuda()

trainer = Trainer(None, DataLoader(Data()))
"""


@pytest.mark.parametrize(
    ("change", "other", "arrives"),
    [
        (("", ""), "", True),
        (("= batches", "= DataLoader(Data())"), "", True),
        (("", ""), "def plot(trainer): show(next(iter(trainer.batches)))", False),
        (("", ""), "def plot(trainer): show(getattr(trainer, 'batches'))", False),
        (("trainer = ", "print(vars(self))\n"), "", False),
        (("class Trainer:", "class Trainer(lightning.Module):"), "", False),
    ],
)
def test_a_loader_in_an_attribute(change, other, arrives, lint):
    source = program("return photo(index) / 255", TRAINER.replace(*change))
    (finding,) = lint({"main.py": source, "other.py": other}, *ONLY)
    assert ("to_device=[()]" in str(finding["fix"])) == arrives


def test_a_transform_that_is_replaced_has_no_tail(lint):
    code = "data = datasets.ImageFolder('.', T.ToTensor())\ndata.transform = T.PILToTensor()"
    assert lint(f"{PRELUDE}{code}\nDataLoader(data)", *ONLY) == []


def test_a_file_that_only_casts_or_only_composes_gets_its_marks(tree, cli):
    root = tree({
        "pyproject.toml": "",
        "casts.py": "import numpy as np\ndef widen(image): return image.astype(np.float32)",
        "lists.py": """
            class Compose:
                def __init__(self, transforms): self.transforms = transforms
                def __call__(self, image):
                    for each in self.transforms: image = each(image)
                    return image
        """,
        "main.py": "import casts, lists\n" + program(
            "return self.transform(photo(index)) / 255",
            "DataLoader(Data(lists.Compose([casts.widen])))",
        ),
    })  # fmt: skip
    cli("--fix", *ONLY)
    assert "ops.tail.defer(image)" in (root / "casts.py").read_text()
    assert "ops.tail.step(each)" in (root / "lists.py").read_text()


def test_a_flip_by_slicing_is_named_as_it_is_written(lint):
    (finding,) = lint(program("return photo(index)[:, ::-1] / 255"), *ONLY)
    assert "from `[:, ::-1]` on" in finding["message"]


def test_nothing_arrives_on_the_device_through_a_collate_of_the_users(fixed):
    loop = "for x in DataLoader(Data(), collate_fn=pad): x.cuda()"
    assert "to_device" not in fixed(program("return photo(index) / 255", loop))


@pytest.mark.parametrize("name", ["DataLoader", "torch.utils.data.DataLoader"])
def test_a_loaders_arguments_stay_under_the_first(name, fixed):
    def loader(function):
        return f"{function}(Data(),\n{' ' * len(function)} batch_size=4)"

    text = fixed(program("return photo(index) / 255", loader(name)))
    assert loader("ops.tail.DataLoader") in text


def test_layout_and_line_ends_are_kept(fixed):
    loop = "for x in torch.utils.data.DataLoader(\n    (Data()),  # (all)\n):\n    x.cuda()"
    text = fixed(program("return(photo(index))/255", loop).replace("\n", "\r\n"))
    assert "return(ops.tail.defer(photo(index)))/255\r\n" in text
    assert "ops.tail.DataLoader(\r\n    (Data()), to_device=[()],  # (all)\r\n):" in text
    assert "\n" not in text.replace("\r\n", "")


@pytest.mark.parametrize("order", [sorted, lambda names: sorted(names, reverse=True)])
def test_each_file_takes_its_own_part(order, tree, cli, reported):
    files = {
        "steps.py": """
            import cv2, numpy as np
            class Flip:
                def __call__(self, image):
                    return cv2.flip(image, 1) if np.random.rand() < 0.5 else image
            def scale(image):
                return image.astype(np.float32) / 255
        """,
        "data.py": """
            import torch
            from steps import Flip, scale
            class Photos(torch.utils.data.Dataset):
                flip = Flip()
                def __getitem__(self, index):
                    return torch.from_numpy(scale(self.flip(self.images[index])))
        """,
        "loading.py": """
            from torch.utils.data import DataLoader
            def batches(dataset):
                return DataLoader(dataset, batch_size=8)
        """,
        "train.py": """
            import data, loading
            for images in loading.batches(data.Photos()):
                images.cuda()
        """,
    }
    root = tree({"pyproject.toml": "", **files})
    assert reported(*ONLY) == ["data.py:6:CDL107"]
    for name in order(files):
        cli("--fix", *ONLY, name)
    assert reported(*ONLY) == []
    text = "".join((root / name).read_text() for name in files)
    for mark in (
        "step(cv2.flip)",
        'accepts("image")\ndef scale',
        "step(self.flip)",
        "to_device=[()]",
    ):
        assert mark in text


@pytest.mark.parametrize(
    ("edit", "gone"),
    [
        (("        return ops", "        self.last = image\n        return ops"), "ops.tail.defer"),
        (("images.cuda()", "images.numpy()"), "to_device"),
    ],
)
def test_an_edit_that_breaks_the_proof_is_an_error(edit, gone, fixed, lint, tmp_path):
    text = fixed(PRELUDE + PLAIN + "for images, _ in DataLoader(Data()): images.cuda()\n")
    findings = lint(text.replace(*edit), *ONLY)
    assert [each["severity"] for each in findings].count("error") == 1
    assert all(each["severity"] == "advice" for each in lint({}, *ONLY, "--fix"))
    assert gone in text
    assert gone not in (tmp_path / "main.py").read_text()


def test_the_proof_follows_a_comprehension_into_its_function(fixed, lint):
    text = fixed(program("views = [photo(i) / 255 for i in range(2)]\nreturn views"))
    findings = lint(text.replace("return views", "return np.stack(views)"), *ONLY)
    assert [each["severity"] for each in findings].count("error") == 1


def test_a_step_that_is_added_later_gets_its_mark(fixed):
    text = fixed(PRELUDE + PLAIN + LOADER).replace("(image - MEAN) / STD", "cv2.flip(image, 0)")
    assert "ops.tail.step(cv2.flip)(image, 0)" in fixed(text)


def test_other_rules_see_through_the_marks(fixed, lint):
    text = fixed(f"""{PRELUDE}
def scale(image):
    torch.ones(1).cuda()
    return image / 255

class Data(Base):
    def __getitem__(self, index):
        return scale(photo(index))

data = Data()
loader = DataLoader(data, num_workers=2, sampler=torch.utils.data.DistributedSampler(data))
for epoch in range(9):
    for batch in loader:
        model(batch).backward()
""")
    assert "ops.tail.step(scale)" in text
    assert {each["code"] for each in lint(text, "--select", "CDL103,CDL217")} == {
        "CDL103",
        "CDL217",
    }


def test_a_noqa_leaves_the_steps_to_the_other_rules(lint, tmp_path):
    silenced = PLAIN.replace("/ 255", "/ 255  # noqa: CDL107")
    lint(PRELUDE + silenced.replace("photo(index)", "cv2.flip(photo(index), 1)") + LOADER, "--fix")
    text = (tmp_path / "main.py").read_text()
    assert "ops.operator.truediv" in text
    assert "ops.tail" not in text


OWN_COMPOSE = """
class Compose:
    def __init__(self, steps): self.steps = steps
    def __call__(self, image, label):
        for step in self.steps:
            image, label = step(image, label)
        return image, label
def flip(image, label): return cv2.flip(image, 1), label
def blur(image, label): return cv2.blur(image, (3, 3)), label
def scale(image, label): return image.astype(np.float32) / 255, label
"""


@pytest.mark.parametrize(
    ("image", "steps", "marked"),
    [
        ("photo(index) / 255", "[flip]", {"flip"}),
        ("photo(index) / 255", "[blur, flip]", None),
        ("photo(index) / 255", "[flip, blur]", None),
        ("photo(index)", "[scale, flip, blur]", None),
        ("photo(index)", "[blur, scale, flip]", {"scale", "flip"}),
        ("photo(index) / 255", "[blur] if index else [flip]", {"flip"}),
    ],
)
def test_a_loop_over_transforms_is_taken_in_order(lint, tmp_path, image, steps, marked):
    left = lint(program(f"return Compose({steps})({image}, index)") + OWN_COMPOSE, *ONLY, "--fix")
    text = (tmp_path / "main.py").read_text()
    if marked is None:
        assert "ops.tail" not in text
        assert ["`cv2.blur`" in each["refusal"] for each in left] == [True]
    else:
        assert set(re.findall(r"def (\w+)\(image, label\):.*ops\.tail", text)) == marked
