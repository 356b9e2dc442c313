"""Nothing but the wrapped loader's own fetch defers, and nothing else can tell."""

import ast
import copy
import dataclasses
import importlib
import inspect
import pickle
import re
import shutil
import textwrap
import traceback

import cv2
import numpy as np
import pytest
import torch
import torchvision
from torch.utils import data

from codedag_lint import ops
from codedag_lint.analysis.tails import pipelines
from codedag_lint.analysis.tails import steps as known
from codedag_lint.ops._tails import images, steps, views
from tests.tails.harness import assert_same, batches, counted
from tests.tails.programs import LOADER, PLAIN


@pytest.fixture
def plain(versions):
    return versions(PLAIN + LOADER)


class Marked(data.Dataset):
    """Gives a deferred image to a function, as if the marks were written or edited by hand."""

    def __init__(self, tail):
        self.tail = tail

    def __len__(self):
        return 4

    def __getitem__(self, index):
        image = np.random.default_rng(index).integers(0, 256, (112, 104, 3), np.uint8)
        return self.tail(ops.tail.defer(image).astype(np.float32))


def test_the_linter_and_the_runtime_know_the_same_steps():
    assert steps.KINDS.keys() - {"method.__getitem__"} == known.KNOWN
    assert steps.WARPS == known.WARPS


def test_torchvisions_datasets_return_what_their_transform_gives():
    for name in pipelines.TRANSFORM_LAST:
        owner = getattr(torchvision.datasets, name).__getitem__.__qualname__.partition(".")[0]
        assert owner in views.TRANSFORM_LAST
    for name in views.TRANSFORM_LAST:
        source = inspect.getsource(getattr(torchvision.datasets, name).__getitem__)
        tree = ast.parse(textwrap.dedent(source))
        (call, *_) = (line for line in source.splitlines() if "self.transform(" in line)
        image = re.search(r"\w+", call)[0]
        row = source.splitlines().index(call) + 1
        later = [e for e in ast.walk(tree) if getattr(e, "id", "") == image and e.lineno > row]
        assert {source.splitlines()[each.lineno - 1].split()[0] for each in later} == {"return"}


def test_a_transform_gets_only_what_it_accepts():
    @dataclasses.dataclass
    class Sample:
        image: object

    def first(image):
        return Sample(ops.tail.defer(image) / 255)

    @ops.tail.accepts("sample")
    def second(sample):
        return isinstance(sample.image, np.ndarray)

    class Piped(Marked):
        def __getitem__(self, index):
            return ops.tail.step(self.tail)(np.zeros((112, 104, 3), np.uint8))

    loader = ops.tail.DataLoader(Piped(torchvision.transforms.Compose([first, second])), 4)
    assert next(iter(loader)).all()


def test_other_readers_get_finished_samples(plain):
    original, fixed = plain
    loader, expected = fixed.loader(), batches(original.loader())
    reading = iter(loader)
    next(reading)
    assert_same(loader.dataset[3], original.Data()[3])
    rebuilt = data.DataLoader(loader.dataset, batch_size=4, collate_fn=loader.collate_fn)
    assert_same(batches(rebuilt), expected)
    assert counted() == {"finished on the host": 1}
    for twin in (copy.deepcopy(loader), pickle.loads(pickle.dumps(loader))):
        assert_same(batches(twin), expected)


def test_only_the_outermost_fetch_defers(plain):
    def readers(module):
        class Mosaic(module.Data):
            def __getitem__(self, index):
                if index >= 10:
                    return super().__getitem__(index)
                return torch.cat([self[index + 10][0], self[index + 11][0]], 2), index

        class Wrapper(module.Base):
            def __getitem__(self, index):
                image, _ = module.Data()[index]
                return torch.roll(image, index, 1)

        class Stream(data.IterableDataset):
            def __iter__(self):
                return (torch.stack([module.Data()[index][0]]) for index in range(5))

        return Mosaic(), Wrapper(), Stream()

    for theirs, ours in zip(*map(readers, plain), strict=True):
        expected = batches(data.DataLoader(theirs, batch_size=4))
        assert_same(batches(ops.tail.DataLoader(ours, batch_size=4)), expected)
    assert counted().keys() == {"nothing deferred"}


def test_it_is_a_dataloader(plain):
    original, fixed = plain
    dataset = fixed.Data()
    sampler = data.DistributedSampler(dataset, num_replicas=2, rank=1)
    ours, theirs = (
        kind(dataset, 2, sampler=sampler) for kind in (ops.tail.DataLoader, data.DataLoader)
    )
    assert isinstance(ours, data.DataLoader)
    assert (len(ours), len(iter(ours))) == (3, 3)
    for name in ("dataset", "sampler", "collate_fn", "worker_init_fn", "batch_size"):
        assert getattr(ours, name) is getattr(theirs, name)
    ours.sampler.set_epoch(3)
    assert_same(batches(ours), batches(data.DataLoader(original.Data(), 2, sampler=sampler)))


def test_a_worker_sees_the_dataset_itself(plain):
    def start(number):
        data.get_worker_info().dataset.transform = number + 7

    class Reporting(plain[1].Data):
        def __getitem__(self, index):
            return self.transform

    loader = ops.tail.DataLoader(
        Reporting(), 10, num_workers=1, worker_init_fn=start, multiprocessing_context="fork"
    )
    assert next(iter(loader)).tolist() == [7] * 10


def test_off_defers_nothing(plain, monkeypatch):
    original, fixed = plain
    monkeypatch.setenv("CODEDAG_DEVICE", "off")
    assert_same(batches(fixed.loader()), batches(original.loader()))
    assert counted() == {}


def test_small_images_are_finished_at_once(versions):
    original, fixed = versions(PLAIN.replace("photo(index)", "photo(index, (32, 32, 3))") + LOADER)
    options = {"sampler": [*range(10)] * 3}
    assert_same(batches(fixed.loader(**options)), batches(original.loader(**options)))
    assert counted() == {"nothing deferred": 8}


@pytest.mark.parametrize(
    "tail",
    [
        lambda image: image - np.arange(104)[:, None],
        lambda image: image - image.mean(),
        lambda image: np.log1p(image) ** 2.2,
        lambda image: np.stack([image, image / 2]),
        lambda image: (image * 3).astype(np.uint8),
        lambda image: image[::2, :4],
        lambda image: image[image > 9][:99],
        lambda image: image.transpose(0, 2, 1),
        lambda image: np.float32(2) * image - np.ones(3),
        lambda image: (view := image[..., 0], image.__imul__(2), view.copy())[2],
    ],
)
def test_what_is_no_step_runs_as_it_is_written(tail):
    expected = batches(data.DataLoader(Marked(tail), 2))
    assert_same(batches(ops.tail.DataLoader(Marked(tail), 2)), expected)


def test_a_test_of_its_type_is_never_answered_wrongly():
    with pytest.raises(RuntimeError, match="batchable-tail"):
        batches(ops.tail.DataLoader(Marked(lambda image: isinstance(image, np.ndarray))))


@pytest.mark.parametrize("workers", [0, 1])
def test_an_error_points_at_the_users_line(workers, versions):
    _, fixed = versions(PLAIN.replace("- MEAN", "- MEAN[:2]") + LOADER)
    reading = iter(fixed.loader(num_workers=workers))
    with pytest.raises(ValueError, match="could not be broadcast") as raised:
        list(reading)
    if workers:
        reading._shutdown_workers()  # The error would keep them until a collection.
    assert "image = (image - MEAN[:2]) / STD" in "".join(traceback.format_exception(raised.value))


def test_a_warning_of_numpys_is_still_given():
    with pytest.warns(RuntimeWarning, match="divide by zero"):
        batches(ops.tail.DataLoader(Marked(lambda image: 1 / image)))


def test_a_parameter_that_changes_later_has_its_earlier_value():
    gain = np.zeros(3, np.float32)

    def tail(image):
        gain[:] = np.random.rand(3)
        return image * gain

    assert_same(
        *(batches(kind(Marked(tail), 4)) for kind in (ops.tail.DataLoader, data.DataLoader))
    )
    assert counted() == {"finished on the host": 1}


def test_a_replaced_function_runs_on_the_real_image(versions, monkeypatch):
    original, fixed = versions(PLAIN.replace("photo(index)", "cv2.flip(photo(index), 1)") + LOADER)
    monkeypatch.setattr(cv2, "flip", lambda image, _: np.sort(image, 1))
    assert_same(batches(fixed.loader()), batches(original.loader()))


def test_a_mismatch_warns_once_and_keeps_the_original(plain, monkeypatch):
    original, fixed = plain
    monkeypatch.setattr(images.Image, "write", lambda self, result: result.fill(0))
    with pytest.warns(RuntimeWarning, match="disagrees with the dataset's own code") as warned:
        actual = batches(fixed.loader())
    assert_same(actual, batches(original.loader()))
    assert len(warned) == 1
    assert counted() == {"self-check mismatch": 3}


def test_to_device_takes_a_list():
    with pytest.raises(TypeError, match=r"such as \['image'\]"):
        ops.tail.DataLoader([1], to_device="image")


def test_a_function_marked_by_another_copy_of_ops_gets_real_images(tmp_path, monkeypatch):
    shutil.copytree(ops.__path__[0], tmp_path / "second_ops")
    monkeypatch.syspath_prepend(tmp_path)
    other = importlib.import_module("second_ops.tail")

    @other.accepts("image")
    def to_tensor(image):
        return other.step(torch.from_numpy)(image)

    class Mixed(Marked):
        def __getitem__(self, index):
            image = np.random.default_rng(index).integers(0, 256, (112, 104, 3), np.uint8)
            return ops.tail.step(to_tensor)(ops.tail.defer(image).astype(np.float32))

    loaders = [make(Mixed(None), 2) for make in (ops.tail.DataLoader, data.DataLoader)]
    assert_same(*map(batches, loaders))
