"""After `--fix`, a loader gives the same bits, and draws the same random numbers."""

import textwrap

import pytest
import torch

from codedag_lint.ops import _selfcheck
from tests.ops.pretend import PretendDevice
from tests.tails.harness import PRELUDE, assert_same, batches, counted
from tests.tails.programs import IDIOMS, LOADER, PLAIN


@pytest.mark.parametrize("name", IDIOMS)
def test_idiom(name, versions, monkeypatch):
    original, fixed = versions(textwrap.dedent(IDIOMS[name]) + LOADER)
    expected = batches(original.loader())
    assert_same(batches(fixed.loader()), expected)
    assert counted() == {"finished on the host": 3}

    monkeypatch.setenv("CODEDAG_DEVICE", "cpu")
    assert_same(batches(fixed.loader()), expected)
    assert counted()["device"] == 3

    monkeypatch.setattr(_selfcheck, "enabled", False)
    with PretendDevice() as device:
        monkeypatch.setenv("CODEDAG_DEVICE", device.name)
        actual = batches(fixed.loader())
    assert_same(actual, expected)
    assert counted()["device"] == 6


@pytest.mark.parametrize("name", ["plain", "flips, turns, tables and gains that are drawn"])
def test_a_tail_whose_steps_call_ops_already(name, versions, tree, cli, monkeypatch):
    source = PRELUDE + textwrap.dedent(IDIOMS[name]) + LOADER
    source = source.replace("photo(index).astype", "cv2.flip(photo(index), 0).astype")
    root = tree({"pyproject.toml": "", "early/early.py": source})
    cli("--fix", "--no-cache", "--ignore", "CDL107", "early")
    migrated = (root / "early/early.py").read_text()
    assert "keep=True" in migrated
    original, fixed = versions(migrated)
    expected = batches(original.loader())
    assert_same(batches(fixed.loader()), expected)
    monkeypatch.setenv("CODEDAG_DEVICE", "cpu")
    assert_same(batches(fixed.loader()), expected)
    assert counted() == {"finished on the host": 3, "device": 3}


@pytest.mark.parametrize("device", ["", "cpu"])
def test_workers_that_persist(device, versions, monkeypatch):
    original, fixed = versions(textwrap.dedent(IDIOMS["a Compose with a lambda"]) + LOADER)
    options = {"num_workers": 2, "persistent_workers": True, "shuffle": True}
    theirs = original.loader(**options)
    expected = [batches(theirs) for _ in range(2)]
    monkeypatch.setenv("CODEDAG_DEVICE", device)
    ours = fixed.loader(**options)
    assert_same([batches(ours) for _ in range(2)], expected)
    theirs = ours = None  # The first import of torchvision keeps this frame, and so the workers.


def test_only_a_generator_that_is_delegated_to_defers(versions):
    original, fixed = versions(
        textwrap.dedent("""
        class Data(IterableDataset):
            def shard(self):
                for index in range(4):
                    yield photo(index).astype(np.float32) / 255

            def __iter__(self):
                yield from self.shard()
                yield from filter(lambda image: isinstance(image, np.ndarray), self.shard())
                for image in self.shard():
                    assert isinstance(image, np.ndarray)
                    yield image
        """)
        + LOADER
    )
    assert_same(batches(fixed.loader()), batches(original.loader()))
    assert counted() == {"finished on the host": 1, "nothing deferred": 2}


def test_shapes_that_differ_and_a_collate_of_the_users(versions):
    original, fixed = versions("""
        @dataclass(frozen=True)
        class Sample:
            image: torch.Tensor
            label: int

        class Data(Base):
            def __getitem__(self, index):
                image = torch.from_numpy(photo(index, (110 + index, 120, 3))).permute(2, 0, 1)
                return Sample(image / 255, label=index)

        def collate(samples):
            assert all(isinstance(each.image, torch.Tensor) for each in samples)
            return samples

        def loader():
            return DataLoader(Data(), batch_size=4, collate_fn=collate)
    """)
    assert_same(batches(fixed.loader()), batches(original.loader()))
    assert counted() == {"finished on the host": 3}


def test_views_of_one_image_stay_views_for_a_collate_of_the_users(versions):
    original, fixed = versions("""
        class Data(Base):
            def __getitem__(self, index):
                image = torch.from_numpy(photo(index)).float() / 255
                return image, image.permute(2, 0, 1), image * 2

        def collate(samples):
            samples[1][0].zero_()
            return samples

        def loader():
            return DataLoader(Data(), batch_size=4, collate_fn=collate)
    """)
    assert_same(batches(fixed.loader()), batches(original.loader()))


def test_shapes_that_the_default_collate_refuses(versions):
    _, fixed = versions(
        PLAIN.replace("photo(index)", "photo(index, (110 + index, 120, 3))") + LOADER
    )
    with pytest.raises(RuntimeError, match="stack expects each tensor to be equal size"):
        batches(fixed.loader())


def test_a_batch_that_is_kept_is_never_reused(versions):
    original, fixed = versions(
        PLAIN.replace("photo(index)", "photo(index, (256, 256, 3))") + LOADER
    )
    kept = [
        [images[:, 0].numpy() for images, _ in loader if images.sum()]
        for loader in (
            fixed.loader(sampler=[*range(10)] * 2),
            original.loader(sampler=[*range(10)] * 2),
        )
    ]
    assert_same(*kept)
    assert len({images.data_ptr() for images, _ in fixed.loader(sampler=[*range(10)] * 2)}) == 2


WARPING = """
class Data(Base):
    def __getitem__(self, index):
        image = cv2.resize(photo(index, (12, 12, 3)), (120, 112), interpolation=cv2.INTER_NEAREST)
        matrix = cv2.getRotationMatrix2D((60, 56), random.uniform(-30, 30), 1.1)
        image = cv2.warpAffine(image, matrix, (120, 112){})
        return torch.from_numpy(image.astype(np.float32) / 255), matrix
"""


@pytest.mark.parametrize("border", ["", ", borderMode=cv2.BORDER_REFLECT_101"])
def test_warps_move_only_on_request(border, versions, pretend, unchecked):
    source = WARPING.format(border) + LOADER
    original, safe = versions(source)
    expected = batches(original.loader())
    assert_same(batches(safe.loader()), expected)

    _, unsafe = versions(source, "--unsafe-fixes")
    pretend.uploads = 0
    actual = batches(unsafe.loader())
    assert pretend.uploads <= 4
    errors = torch.cat([a[0] - b[0] for a, b in zip(actual[:3], expected[:3], strict=True)]) * 255
    assert 0 < errors.abs().max() < 1.001
    assert_same([each[1] for each in actual], [each[1] for each in expected])
