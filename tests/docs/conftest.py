import shutil
from pathlib import Path

import pytest

from tests.docs.pages import ROOT


@pytest.fixture
def project(tree):
    """The current folder, with every file that the manual's examples take for granted."""
    root = tree(
        {
            "pyproject.toml": "",
            "plan.json": '{"context_device_map": {"cv2.resize": "cpu"}}',
            "reference.py": "import train\n\ntrain.pipeline()\n",
            "port.py": "import train\n\ntrain.pipeline()\n",
        }
    )
    shutil.copytree(Path(__file__).with_name("project"), root, dirs_exist_ok=True)
    shutil.copytree(ROOT / "examples", root / "examples")
    return root
