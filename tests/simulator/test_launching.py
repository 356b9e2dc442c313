"""How ranks are started, what they are given, and what is left when they end."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

ROOT = Path(__file__).parents[2]
WORK = """\
import os, sys, torch, torch.distributed as dist, torch.multiprocessing as mp
def work(rank, size=2):
    dist.init_process_group("nccl", init_method="tcp://head-node:1", rank=rank, world_size=size)
    dist.all_reduce(total := torch.tensor(rank + 1))
    print(total.item())
    {}
    dist.destroy_process_group()
if __name__ == "__main__":
    {}
"""
SPAWN = "mp.spawn(work, nprocs=2)"


def start(*flags, **options):
    """The command itself, with no warm process behind it."""
    temporary = Path("temporary").resolve()
    temporary.mkdir()
    variables = os.environ | {"PYTHONPATH": str(ROOT), "TMPDIR": str(temporary)}
    variables.pop("OMP_NUM_THREADS")
    words = ["-m", "codedag_lint", "--simulate", "main.py", "--ranks", "2", "-q", *flags]
    return subprocess.Popen(
        [sys.executable, *words], env=variables, stdout=subprocess.PIPE, text=True, **options
    )


def test_the_variables_of_torchrun_and_the_arguments(on_ranks):
    names = "RANK", "LOCAL_RANK", "GROUP_RANK", "LOCAL_WORLD_SIZE", "WORLD_SIZE"
    body = f"print(*map(os.environ.get, {names}), *sys.argv)"
    result = on_ranks(body, "--nodes", 2, "--", "--lr", ranks=4)
    lines = [f"{n} {n % 2} {n // 2} 2 4 main.py --lr" for n in range(4)]
    assert sorted(result.err.splitlines()) == lines


def test_a_script_for_slurm_is_given_its_variables(simulate):
    main = "work(int(os.environ['SLURM_PROCID']), int(os.environ['SLURM_NTASKS']))"
    assert simulate(WORK.format("", main), ranks=3).err.split() == ["6"] * 3


def test_a_script_for_slurm_asks_for_its_hosts(simulate):
    main = (
        "os.system('scontrol show hostnames $SLURM_JOB_NODELIST; scontrol requeue 1 && echo fine')"
        "; work(int(os.environ['SLURM_PROCID']))"
    )
    printed = simulate(WORK.format("", main), "--nodes", 2).err.split()
    assert sorted(printed) == ["3"] * 2 + ["fine"] * 2 + ["localhost"] * 4


def test_a_module(warm, tree):
    tree({"job/__init__.py": "", "job/run.py": WORK.format("", "work(int(os.getenv('RANK')))")})
    assert warm("--simulate", "-m", "job.run", "--ranks", 2, "-q", "--isolated")[:2] == (
        0,
        "3\n3\n",
    )


def test_ranks_have_their_own_random_state_in_every_run(on_ranks):
    body = (
        "import numpy, random\nprint(random.random(), numpy.random.rand(), torch.rand(()).item())"
    )
    first, second = (set(on_ranks(body).err.split()) for _ in range(2))
    assert first == second and len(first) == 6


def test_distinct_hash_seeds(on_ranks):
    assert len(set(on_ranks("print(hash('loss'))", "--distinct-hash-seeds").err.split())) == 2


@pytest.mark.parametrize("method", ["env://", "tcp://head-node:23456", "file:///shared/meeting"])
def test_no_socket_is_opened(method, simulate):
    source = f"""
        import os, psutil, torch.distributed as dist
        dist.init_process_group("nccl", "{method}", rank=int(os.environ["RANK"]), world_size=2)
        dist.barrier(dist.new_group(backend="gloo"))
        me = psutil.Process()
        print(me.net_connections() + me.parent().net_connections())
    """
    assert simulate(source).err.split() == ["[]", "[]"]


@pytest.mark.parametrize(
    "main",
    [
        SPAWN,
        "mp.start_processes(work, nprocs=2, start_method='forkserver')",
        "[mp.Process(target=work, args=[n]).start() for n in (1, 0)]",
        "mp.get_context('spawn').Process(target=work, args=[1]).start(); work(0)",
        "mp.get_context('spawn').Pool(2).map(work, range(2))",
    ],
)
def test_a_script_that_starts_its_own_ranks_runs_once(main, simulate):
    result = simulate(WORK.format("", f"print('main'); {main}"))
    assert (result.findings, sorted(result.err.split())) == ([], ["3", "3", "main"])


def test_the_first_rank_may_wait_for_the_others_before_any_call(simulate):
    source = """
        import os, time, torch.distributed as dist
        open(os.environ["RANK"], "w").close()
        while not os.path.exists("1"):
            time.sleep(0.1)
        dist.init_process_group("gloo")
    """
    assert simulate(source).findings == []


def test_each_node_runs_the_launcher(simulate):
    main = "mp.spawn(node_work, nprocs=torch.cuda.device_count())"
    helper = "def node_work(local): work(int(os.environ['NODE_RANK']) * 2 + local, 4)\n"
    assert simulate(helper + WORK.format("", main), "--nodes", 2, ranks=4).err.split() == ["10"] * 4


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("1 / rank", "Rank 0 fails with ZeroDivisionError: division by zero"),
        ("rank and dist.barrier()", "Rank 0 has exited without the `barrier` that rank 1 waits in"),
    ],
)
def test_a_fault_of_a_spawned_rank(fault, message, simulate):
    (finding,) = simulate(WORK.format(fault, SPAWN)).findings
    assert (finding["message"], finding["location"]["row"]) == (message, 6)


def test_max_steps_ends_the_launcher_too(simulate):
    loop = "while True: torch.ones((), requires_grad=True).backward(); print('step')"
    result = simulate(WORK.format(loop, f"{SPAWN}; open('final.pt')"), "--max-steps", 3)
    assert (result.code, result.findings, result.err.split().count("step")) == (0, [], 6)


def test_loader_workers_are_no_ranks(on_ranks):
    body = """
        for batch in torch.utils.data.DataLoader(range(4 + 2 * rank), 2, num_workers=1):
            dist.all_reduce(batch)
        dist.barrier()
    """
    assert on_ranks(body).names == ["mismatched-operation"]


def test_a_spawned_worker_starts_afresh(simulate):
    source = """
        import scratch, torch, torch.distributed as dist, torch.multiprocessing as mp
        MEAN = torch.zeros(1).cuda()
        class Data(torch.utils.data.Dataset):
            def __getitem__(self, index):
                return torch.tensor([dist.is_initialized(), len(scratch.seen)])
        def work(rank):
            dist.init_process_group("gloo", rank=rank, world_size=2)
            scratch.seen.append(rank)
            (log := open(f"{rank}.log", "w")).write("once")
            loader = torch.utils.data.DataLoader(Data(), sampler=[0], num_workers=1)
            print([batch.tolist() for _ in range(2) for batch in loader])
            log.close()
        if __name__ == "__main__":
            mp.spawn(work, nprocs=2)
            open(f"{scratch.folder.name}/still there", "w").close()
    """
    scratch = "import tempfile\nseen, folder = [], tempfile.TemporaryDirectory(dir='.')"
    result = simulate({"main.py": source, "scratch.py": scratch})
    assert (result.findings, result.err) == ([], "[[[0, 0]], [[0, 0]]]\n" * 2)
    assert Path("0.log").read_text() == "once"


def test_a_rank_ends_as_an_interpreter_does(on_ranks):
    body = """
        import atexit
        atexit.register(dist.barrier)
        atexit.register(print, "bye", end="")
        (log := open(f"{rank}.log", "w")).write("kept")
    """
    result = on_ranks(body)
    assert (result.findings, result.err) == ([], "bye\nbye\n")
    assert Path("1.log").read_text() == "kept"


def test_64_ranks(on_ranks):
    result = on_ranks("dist.all_reduce(x := torch.tensor(rank)); print(x.item())", ranks=64)
    assert result.err.split() == ["2016"] * 64


def test_ctrl_c_leaves_nothing(tree):
    waiting = (
        "torch.ones(999, 999).exp(); (child := mp.Process(target=signal.pause)).start(); "
        "print(os.getpid(), os.getppid(), child.pid); dist.barrier() if rank else signal.pause()"
    )
    source = WORK.replace("print(total.item())", "").format(waiting, "work(int(os.getenv('RANK')))")
    tree({"main.py": f"import signal\n{source}"})
    with start(stderr=subprocess.PIPE, start_new_session=True) as command:
        try:
            pids = [pid for _ in range(2) for pid in command.stdout.readline().split()]
            processes = [psutil.Process(int(pid)) for pid in pids]
            os.killpg(command.pid, signal.SIGINT)
            errors = command.communicate(timeout=120)[1]
        finally:
            command.kill()  # Or a failure would wait for ranks that never end.
    assert (errors, command.returncode) == ("Interrupted.\n", 130)
    assert len(processes) == 6
    for process in psutil.process_iter(["status"]):
        assert process not in processes or process.info["status"] == psutil.STATUS_ZOMBIE
    assert sorted(os.listdir()) == ["main.py", "temporary"]
    assert os.listdir("temporary") == []


def test_the_fake_backend(on_ranks):
    body = """
        import json
        work = dist.all_reduce(total := torch.tensor(2.0), async_op=True)
        dist.all_gather(parts := [torch.tensor(0) for _ in range(size)], torch.tensor(7))
        dist.all_gather_object(names := [None] * size, "me")
        dist.broadcast_object_list(config := ["mine"], 0)
        dist.recv_object_list(config, 0)
        model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1, bias=False))
        for _ in range(2):
            model(torch.ones(1)).backward()
        seen = work.is_completed(), total.item(), parts[-1].item(), names[-1], config
        print(json.dumps([rank, size, *seen, model.module.weight.grad.item() > 0]))
    """
    result = on_ranks(body, "--backend", "fake", "--rank", 5, ranks=1024)
    assert result.findings == []
    assert json.loads(result.err) == [5, 1024, True, 2.0, 7, "me", ["mine"], True]


def test_the_fake_backend_plays_one_rank_of_a_launcher(simulate):
    assert simulate(WORK.format("", SPAWN), "--backend", "fake", "--rank", 1).err == "2\n"


@pytest.mark.parametrize(
    ("start", "how"),
    [
        ("os.system('X=1 torchrun --nproc-per-node 2 worker.py')", "with `torchrun`"),
        ("subprocess.run([sys.executable, 'worker.py'], env={'RANK': '1'})", "as programs"),
        ("os.execvp('python', ['python', 'worker.py', '--local_rank=0'])", "as programs"),
    ],
)
def test_ranks_that_are_other_programs_are_refused(simulate, start, how):
    files = {"main.py": f"import os, subprocess, sys\n{start}", "worker.py": "print('worked')"}
    run = simulate(files)
    (finding,) = run.findings
    assert (finding["code"], finding["location"]["row"]) == ("CDL310", 2)
    assert how in finding["message"]
    assert "worked" not in run.err


def test_a_script_that_only_runs_another_runs_once_and_is_told_so(simulate):
    main = "import subprocess, sys\nsubprocess.run([sys.executable, 'worker.py', 'torchrun'])"
    run = simulate({"main.py": main, "worker.py": "print('worked')"})
    assert (run.findings, run.err.count("worked")) == ([], 1)
    assert "runs `worker.py` as another program, which is not simulated" in run.err


def test_a_rank_may_run_a_program_before_it_joins(simulate):
    main = (
        "import subprocess, sys, torch.distributed as dist\n"
        "subprocess.run([sys.executable, '-c', 'print(6 * 7, end=\"!\")'])\n"
        "dist.init_process_group('gloo')\ndist.barrier()"
    )
    run = simulate(main)
    assert (run.findings, run.err.count("42!"), "note:" in run.err) == ([], 2, False)
