import textwrap

import pytest

HEAD = "import torch\nfrom torch.utils.data import *\n"
DATASET = """
class Data(Dataset):
    def __init__(self, device="cpu", transform=None):
        self.device, self.transform = device, transform
        self.table = {table}
    def __getitem__(self, i):
        {fetch}
"""


def program(fetch, loader="DataLoader(Data(), num_workers=2)", table="None"):
    return HEAD + DATASET.format(fetch=fetch, table=table) + textwrap.dedent(loader)


CUDA = "return torch.ones(1).cuda()"
CASES = {
    "cuda": program(f"{CUDA}  # !"),
    "to": program("return torch.ones(1).to('cuda:0')  # !"),
    "device keyword": program("return torch.ones(1, device=torch.device('cuda', 0))  # !"),
    "pinned": program("return torch.ones(1).pin_memory()  # !"),
    "put there earlier": program("return self.table[i]  # !", table="torch.ones(9).cuda()"),
    "brought back earlier": program("return self.table[i]", table="torch.ones(9).cuda().cpu()"),
    "only in the constructor": program("return i", table="torch.ones(9).cuda()"),
    "only asks": program("return torch.cuda.is_available()"),
    "dtype": program("return torch.ones(1).to(torch.float16)"),
    "given a CUDA device": program(
        "return torch.ones(1).to(self.device)  # !",
        "d = 'cuda' if torch.cuda.is_available() else 'cpu'\nDataLoader(Data(d), num_workers=2)",
    ),
    "given the CPU": program("return torch.ones(1).to(self.device)"),
    "dead branch": program(f"if self.device != 'cpu': {CUDA}"),
    "not in workers": program(f"if get_worker_info() is None: {CUDA}").replace(
        "import *", "import DataLoader, Dataset, get_worker_info"
    ),
    "no workers": program(CUDA, "DataLoader(Data(), batch_size=2)"),
    "zero workers": program(CUDA, "n = 0\nDataLoader(Data(), num_workers=n)"),
    "workers from a flag": program(f"{CUDA}  # !", "DataLoader(Data(), num_workers=args.j)"),
    "flag that defaults to none": program(
        CUDA,
        "a = p.parse_args()\np.add_argument('--workers', default=0)\n"
        "DataLoader(Data(), num_workers=a.workers)",
    ),
    "none on a GPU": program(CUDA, "DataLoader(Data(), num_workers=0 if a.gpu else 4)"),
    "split into attributes": program(
        f"{CUDA}  # !",
        """
        class Module:
            def setup(self): self.a, self.b = torch.utils.data.random_split(Data(), [1, 1])
            def loader(self): return DataLoader(self.a, num_workers=2)
        """,
    ),
    "no loader": program(CUDA, "Data()[0]"),
    "spawn context": program(
        CUDA, "DataLoader(Data(), num_workers=2, multiprocessing_context='spawn')"
    ),
    "spawn method": program(
        CUDA, "torch.multiprocessing.set_start_method('spawn')\nDataLoader(Data(), num_workers=2)"
    ),
    "through a factory": program(
        f"{CUDA}  # !", "def make(d, **k): return DataLoader(d, **k)\nmake(Data(), num_workers=2)"
    ),
    "factory asked for none": program(
        CUDA, "def make(d, n=4): return DataLoader(d, num_workers=n)\nmake(Data(), 0)"
    ),
    "subset": program(
        f"{CUDA}  # !", "DataLoader(torch.utils.data.Subset(Data(), [0]), num_workers=2)"
    ),
    "transform": program(
        "return self.transform(i)",
        """
        from torchvision.transforms import Compose
        class Up:
            def __call__(self, x): return x.cuda()  # !
        class Unused:
            def __call__(self, x): return x.cuda()
        DataLoader(Data(transform=Compose([abs, Up()])), num_workers=2)
        """,
    ),
    "collate": program(
        "return i",
        "def join(b): return torch.stack(b).cuda()  # !\n"
        "DataLoader(Data(), num_workers=2, collate_fn=join)",
    ),
    "tensor dataset": HEAD
    + "x = torch.ones(9).cuda()\nDataLoader(torch.utils.data.TensorDataset(x), num_workers=2)  # !",
}


@pytest.mark.parametrize("text", CASES.values(), ids=CASES)
def test_cuda_in_worker(marked, text):
    marked("cuda-in-worker", text)


def project(in_data="", in_main=""):
    return {
        "data.py": program(CUDA + in_data, ""),
        "main.py": f"{HEAD}from data import Data\nDataLoader(Data(), num_workers=2){in_main}",
    }


@pytest.mark.parametrize("paths", [["."], ["data.py"]])
def test_reported_once_at_the_use_with_the_loader_related(marked, paths):
    (finding,) = marked("cuda-in-worker", project(in_data="  # !"), paths)
    assert finding["related"][0]["filename"].endswith("main.py")


def test_reported_at_the_loader_if_only_its_file_is_linted(marked):
    marked("cuda-in-worker", project(in_main="  # !"), ["main.py"])


def test_only_a_program_that_imports_the_loader_sets_its_start_method(marked):
    spawns = "import multiprocessing\nmultiprocessing.set_start_method('spawn')\n"
    marked("cuda-in-worker", project(in_data="  # !") | {"other.py": spawns})
    marked("cuda-in-worker", project() | {"other.py": spawns + "import main"})
