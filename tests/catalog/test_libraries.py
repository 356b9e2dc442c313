"""The library tables keep to their format, and the torch rows describe the installed torch."""

import inspect
import pkgutil
import re
import tomllib
from pathlib import Path

import pytest
import torch

FOLDER = Path(__file__).parents[2] / "rules" / "distributed" / "libraries"
TABLES = {path.stem: tomllib.loads(path.read_text()) for path in sorted(FOLDER.glob("*.toml"))}
TORCH = TABLES["torch"]
CLASSES = {
    "DDP": "torch.nn.parallel.DistributedDataParallel",
    "DTensor": "torch.distributed.tensor.DTensor",
    "DeviceMesh": "torch.distributed.device_mesh.DeviceMesh",
    "FSDP": "torch.distributed.fsdp.FullyShardedDataParallel",
    "FSDPModule": "torch.distributed.fsdp.FSDPModule",
    "SyncBatchNorm": "torch.nn.SyncBatchNorm",
    "ZeroRedundancyOptimizer": "torch.distributed.optim.ZeroRedundancyOptimizer",
}


def _row(value):
    return {"role": value} if isinstance(value, str) else value


def _documented(heading):
    """The quoted words in the first column of one of the README's tables."""
    table = (FOLDER / "README.md").read_text().split(f"| {heading} |")[1].split("\n\n")[0]
    cells = re.findall(r"^\| (.*?) \|", table, re.MULTILINE)
    return set(re.findall(r"`(.+?)`", " ".join(cells)))


@pytest.mark.parametrize("library", TABLES)
def test_rows_keep_to_the_format(library):
    table = TABLES[library]
    keys, roles = _documented("Key"), _documented("Role")
    assert re.search(r"\d+\.\d+", table["checked"])
    for section in (table["names"], *table["types"].values()):
        for name, value in section.items():
            row = _row(value)
            assert set(row) <= keys, name
            assert row.get("role") in {None, *roles}, name
            assert row.get("gives") in {None, "same", *table["types"]}, name
            for members in row.get("off", {}).values():
                assert set(members) <= set(table["types"][row["gives"]]), name


@pytest.mark.parametrize("section", ["names", "types"])
def test_no_two_libraries_claim_one_name(section):
    names = [name for table in TABLES.values() for name in table[section]]
    assert len(names) == len(set(names))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("name", TORCH["names"])
def test_torch_has_the_name_and_its_keywords(name):
    row = _row(TORCH["names"][name])
    owner, _, last = name.rpartition(".")
    target = getattr(pkgutil.resolve_name(owner), last)
    assert callable(target)
    keywords = {row[key] for key in ("if", "unless", "unless_off") if key in row}
    if keywords := keywords | set(row.get("off", ())):
        parameters = list(inspect.signature(target).parameters)
        assert keywords <= set(parameters)
        assert all(parameters[index] == key for key, index in row.get("positions", {}).items())


@pytest.mark.parametrize("kind", TORCH["types"])
def test_torch_has_the_members(kind):
    cls = pkgutil.resolve_name(CLASSES[kind])
    for member in TORCH["types"][kind]:
        if member == "()":
            # fully_shard mixes FSDPModule into the class of the module that it is given.
            assert kind == "FSDPModule" or issubclass(cls, torch.nn.Module)
        elif not hasattr(cls, member):
            assert re.search(rf"self\.{member}\b[^=\n]* = ", inspect.getsource(cls)), member
