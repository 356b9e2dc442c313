"""A wheel, in an environment that has nothing else. `TestBase` also runs on Windows and macOS."""

import os
import shlex
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

PROJECT = Path(__file__).resolve().parents[2]


def run(*command):
    unset = ("PYTHONPATH", "PYTHONDONTWRITEBYTECODE")
    environment = {name: value for name, value in os.environ.items() if name not in unset}
    return subprocess.run(
        command, capture_output=True, text=True, errors="replace", env=environment
    )


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    folder = tmp_path_factory.mktemp("base")
    built = run(sys.executable, "-m", "build", "--wheel", "--outdir", folder, PROJECT)
    assert built.returncode == 0, built.stderr
    venv.create(folder / "env")
    python = folder / "env" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    pip = [sys.executable, "-m", "pip", "--python", python, "install", "--no-compile"]
    done = run(*pip, *folder.glob("*.whl"))
    assert done.returncode == 0, done.stderr
    return python


@pytest.fixture
def command(python):
    return lambda *args: run(python.with_stem("codedag-lint"), *args)


def advice(extra):
    return f' install "codedag-lint[{extra}]"`.'


class TestBase:
    def test_it_lints_and_fixes(self, command, tree, resizing):
        source = resizing.replace("\n", "\r\n").encode()
        path = tree({"pyproject.toml": "", "my dätä/a.py": source}) / "my dätä/a.py"
        assert "/a.py:5:12: CDL101" in command().stdout
        # Only on Windows are wildcards left to the program.
        assert command("--fix", "my*/*.py" if os.name == "nt" else path).returncode == 0
        assert path.read_bytes().endswith(b"    return ops.cv2.resize(img, (8, 8))\r\n")
        done = command("--classify", "all_reduce", "--lang", "en", "--emit-tests", ".")
        assert "all_reduce:numeric" in done.stdout
        assert "def test_all_reduce" in Path("test_gloo_apis.py").read_text("utf-8")
        assert "CDL301" in command("--explain", "rank-deadlock").stdout

    def test_it_brings_only_a_parser(self, python):
        installed = {
            path.name.split("-")[0].lower() for path in python.parents[1].rglob("*.dist-info")
        }
        assert installed - {"pyyaml", "pyyaml_ft"} == {"codedag_lint", "libcst"}

    def test_a_mode_names_the_extra_that_it_needs(self, command, tree):
        tree({"a.py": "", "plan.json": '{"context_device_map": {"cv2.resize": "cpu"}}'})
        for mode, ending in {
            "--runtime a.py": advice("runtime"),
            "--verify a.py": advice("runtime"),
            "--compare . .": advice("runtime"),
            "--run a.py --plan plan.json": advice("vision"),
            "--simulate a.py --ranks 2": "use WSL." if os.name == "nt" else advice("runtime"),
        }.items():
            done = command(*mode.split())
            assert done.returncode == 2
            assert done.stderr.endswith(f"{ending}\n"), done.stderr

    def test_a_class_names_the_extra_that_it_needs(self, python, tree):
        program = """
            from codedag_lint import *

            for call in (
                DeviceProfiler().profile,
                MemoryProfiler().start,
                PipelineMigrator({"librosa.stft": "cpu"}).apply,
            ):
                try:
                    call()
                except Exception as error:
                    print(error)
        """
        tree({"a.py": program})
        done = run(python, "a.py")
        endings = [line[line.find(" install ") :] for line in done.stdout.splitlines()]
        assert endings == [advice("runtime"), advice("runtime"), advice("audio")], done

    def test_the_hook_on_imports_imports_nothing(self, python, tree):
        """If it asked `sysconfig` during that module's own import, Python 3.13 would fail."""
        program = """
            import sys
            from codedag_lint.tracing.user_code import is_user_file

            before = set(sys.modules)
            print(is_user_file(__file__), set(sys.modules) - before)
        """
        tree({"a.py": program})
        assert run(python, "a.py").stdout == "True set()\n"


@pytest.fixture
def lend_libraries(python):
    """Gives a function that lets the wheel's environment see the libraries of this one."""
    bases = dict.fromkeys(("base", "platbase"), python.parents[1])
    link = Path(sysconfig.get_path("purelib", "venv", bases), "lent.pth")
    yield lambda: link.write_text(sysconfig.get_path("purelib"))
    link.unlink(missing_ok=True)


def test_the_named_command_needs_no_index_for_the_project(command, lend_libraries, tree):
    tree({"a.py": ""})
    words = shlex.split(command("--runtime", "a.py").stderr.split("`")[1])
    lend_libraries()
    done = run(sys.executable, "-m", *words, "--no-index", "--dry-run")
    assert done.returncode == 0, done.stderr
    assert "already satisfied: pygraphviz" in done.stdout


def test_an_installed_copy_traces_verifies_and_runs(command, lend_libraries, tree):
    program = """
        import cv2
        import numpy as np

        image = np.arange(48, dtype=np.uint8).reshape(4, 4, 3)
        print(cv2.flip(image, 0).tolist()[0][0])
    """
    root = tree({"a.py": program})
    lend_libraries()
    done = command("--runtime", "a.py", "--place-all", "--device", "cpu")
    assert (done.returncode, done.stdout[:13]) == (0, "[36, 37, 38]\n"), done.stderr
    page = (root / "codedag-out/report.html").read_text("utf-8")
    assert "prefers-color-scheme" in page and "<svg" in page

    done = command("--verify", "a.py", "--plan", "codedag-out/plan.json")
    assert done.stdout.splitlines()[-1].startswith("Match."), done
    done = command("--run", "a.py", "--plan", "codedag-out/plan.json")
    assert (done.returncode, done.stdout) == (0, "[36, 37, 38]\n"), done.stderr
    assert "1 of 1 planned calls ran" in done.stderr


def test_an_installed_copy_simulates(command, lend_libraries, tree):
    program = """
        import torch.distributed as dist

        dist.init_process_group("nccl")
        if dist.get_rank():
            dist.barrier()
    """
    tree({"a.py": program})
    lend_libraries()
    done = command("--simulate", "a.py", "--ranks", "2")
    assert (done.returncode, done.stdout[:17]) == (1, "a.py:5:5: CDL305 "), done
