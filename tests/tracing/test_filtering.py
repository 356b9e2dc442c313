import pytest

from codedag_lint import FilterConfig, FunctionFilter


@pytest.mark.parametrize(
    ("config", "name", "module", "expected"),
    [
        (None, "anything", "anywhere", True),
        ({"include_patterns": ["load_*"]}, "load_image", "data", True),
        ({"include_patterns": ["load_*"]}, "Photos.load_image", "data", True),
        ({"include_patterns": ["load_*"]}, "reload_all", "data", False),
        ({"include_patterns": ["^load_.*$"]}, "load_image", "data", True),
        ({"include_patterns": ["cv2.*"]}, "resize", "cv2", True),
        ({"include_patterns": ["*"], "exclude_patterns": "_*"}, "_hidden", "data", False),
        ({"include_modules": ["data"]}, "f", "data.photos", True),
        ({"include_modules": ["data"]}, "f", "database", False),
        ({"include_modules": ["data"], "exclude_modules": ["data.io"]}, "f", "data.io", False),
        ({"include_modules": ["data"], "include_patterns": ["g"]}, "f", "data", False),
    ],
)
def test_should_trace(config, name, module, expected):
    assert FunctionFilter(config).should_trace(name, module) is expected


def test_a_config_is_a_dictionary_with_attributes():
    config = FilterConfig(exclude_modules=["torch"])
    config.include_patterns = "load*"
    assert config["include_patterns"] == ["load*"]
    assert FunctionFilter(config).config.exclude_modules == ["torch"]


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"include_module": ["a"]}, "Did you mean `include_modules`"),
        ({"exclude_patterns": [1]}, "must be a list of strings"),
        ({"exclude_patterns": ["(open"]}, "is not valid"),
        (["a"], "takes a FilterConfig or a dictionary"),
    ],
)
def test_a_bad_config(config, message):
    with pytest.raises((TypeError, ValueError), match=message):
        FunctionFilter(config)
