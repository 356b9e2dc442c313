"""Calls that a program has to make somewhere: `set_epoch` and `set_device`."""

import pytest

SAMPLER = "sampler-missing-set-epoch"
DATA = """
from torch.utils.data import DataLoader
from torch.utils.data.distributed import DistributedSampler
def make(data, train):
    sampler = DistributedSampler(data, shuffle=train){}
    return DataLoader(data, sampler=sampler)
"""
MAIN = """
from data import make
import hooks
def one_pass(loader):
    for i, batch in enumerate(loader):
        pass
loader = make(data, True)
for epoch in range(3):
    one_pass(loader)
"""
HOOK = "def before(runner):\n    runner.loader.sampler.set_epoch(runner.epoch)\n"


def test_samplers(cases):
    cases(
        SAMPLER,
        """
        class Trainer:
            def __init__(self, loader):
                self.loader = loader
            def run_epoch(self):
                for batch in self.loader:
                    pass
            def fit(self, n):
                for _ in range(n):
                    self.run_epoch()
        Trainer(DataLoader(data, sampler=DistributedSampler(data))).fit(3)  # !
        # ---
        class Balanced(DistributedSampler):
            def __iter__(self):
                return iter(order(self.epoch))
        loader = DataLoader(data, sampler=Balanced(data))  # !
        for epoch in range(3):
            for batch in loader:
                pass
        # ---
        train = DataLoader(a, sampler=DistributedSampler(a) if distributed else None)  # !
        val_loader = DataLoader(b, sampler=DistributedSampler(b))
        while step < 100:
            for batch in train:
                pass
            for batch in val_loader:
                pass
        # ---
        for epoch in range(3):
            sampler = DistributedSampler(data)  # !
            sampler.set_epoch(0)
            print(list(sampler))
        # ---
        first = DistributedSampler(a)
        second = DistributedSampler(b)  # !
        for epoch in range(3):
            first.set_epoch(epoch)
            for x, y in zip(DataLoader(a, sampler=first), DataLoader(b, sampler=second)):
                pass
        # ---
        class Loader(DataLoader):
            pass
        options = {"sampler": DistributedSampler(a)}  # !
        loader = Loader(a, **options)
        for epoch in range(3):
            print(list(loader))
        # ---
        def forever(loader):
            while True:
                yield from loader
        batches = forever(DataLoader(a, sampler=DistributedSampler(a)))  # !
        # ---
        sampler = DistributedSampler(data)  # !
        loader = DataLoader(data, sampler=sampler)
        sampler.set_epoch(start)
        for epoch in range(start, 3):
            for batch in loader:
                pass
    """,
    )


def test_samplers_that_are_fine(cases):
    cases(
        SAMPLER,
        """
        for batch in DataLoader(data, sampler=DistributedSampler(data)):
            pass
        for fold in range(5):
            for batch in DataLoader(parts[fold], sampler=DistributedSampler(parts[fold])):
                pass
        for epoch in range(5):
            for index in DistributedSampler(data, seed=epoch):
                pass
        # ---
        loader = DataLoader(data, sampler=DistributedSampler(data))
        trainer.attach(loader)
        for epoch in range(3):
            for batch in loader:
                pass
        # ---
        loaders = {"train": DataLoader(data, sampler=DistributedSampler(data))}
        for epoch in range(3):
            for name, loader in loaders.items():
                loader.sampler.set_epoch(epoch)
                for batch in loader:
                    pass
        # ---
        sampler = DistributedSampler(data)
        epoch = 0
        sampler.set_epoch(epoch)
        batches = iter(sampler)
        for step in range(100):
            next(batches)
    """,
    )


def test_a_sampler_in_another_file(marked):
    files = {"data.py": DATA.format("  # !"), "main.py": MAIN, "hooks.py": "", "other.py": HOOK}
    marked(SAMPLER, files)
    marked(SAMPLER, {"data.py": DATA.format(""), "hooks.py": HOOK})


def test_the_cache_follows_the_other_file(tree, reported):
    tree({"pyproject.toml": "", "data.py": DATA.format(""), "main.py": MAIN, "hooks.py": ""})
    assert reported("--select", SAMPLER) == ["data.py:4:CDL217"]
    tree({"hooks.py": HOOK})
    assert reported("--select", SAMPLER) == []


@pytest.mark.parametrize(
    ("making", "added"),
    [
        ("s = DistributedSampler(d)\nloader = DataLoader(d, sampler=s)", "s"),
        ("loader = DataLoader(d, sampler=DistributedSampler(d))", "loader.sampler"),
        ("s = DistributedSampler(d) if many else None\nloader = DataLoader(d, sampler=s)", None),
        ("if many:\n    s = DistributedSampler(d)\nloader = DataLoader(d, sampler=s)", None),
    ],
)
def test_fix(fixed, making, added):
    program = (making + "\nfor e in range(3):\n{}    # One pass.\n    print(list(loader))\n").format
    text, left = fixed(SAMPLER, program(""), "--unsafe-fixes")
    assert text == program(f"    {added}.set_epoch(e)\n" if added else "")
    assert len(left) == (added is None)


def test_devices(cases):
    cases(
        "missing-set-device",
        """
        dist.init_process_group("nccl")  # !
        dist.all_gather_object(names, name)
        # ---
        def start(backend="nccl"):
            dist.init_process_group(backend=backend)  # !
        start()
        device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        model.to(device)
        # ---
        dist.init_process_group(dist.Backend.NCCL)  # !
        # torch.cuda.set_device(local)
        model.cuda()
        # ---
        parser.add_argument("--dist-backend", type=str, default="nccl")
        dist.init_process_group(args.dist_backend)  # !
        dist.barrier()
        # ---
        dist.init_process_group("gloo")
        dist.barrier()
        # ---
        dist.init_process_group("nccl", device_id=device)
        dist.barrier()
        # ---
        os.environ["CUDA_VISIBLE_DEVICES"] = os.environ["LOCAL_RANK"]
        dist.init_process_group("nccl")
        model.cuda()
        # ---
        device = "cuda"
        if distributed:
            dist.init_process_group("nccl")
            device = f"cuda:{local}"
            dist.barrier(device_ids=[local])
        else:
            model.cuda()
        model.to(device)
    """,
    )


def test_a_device_that_another_file_sets(marked):
    start = "import torch.distributed as d\ndef start():\n    d.init_process_group('nccl'){}\n"
    marked(
        "CDL220",
        {
            "comm.py": start.format("  # !"),
            "gpus.py": "import torch\ndef choose(i):\n    torch.cuda.set_device(i)\n",
            "main.py": "import comm\ncomm.start()\nmodel.cuda()\n",
        },
    )
    marked(
        "CDL220",
        {
            "comm.py": start.format(""),
            "main.py": "import comm, gpus\ncomm.start()\ngpus.choose(i)\nmodel.cuda()\n",
        },
    )
