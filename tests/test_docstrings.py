"""Public functions explain their arguments and results, and public classes have examples."""

import importlib
import inspect
import re
import textwrap
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import stepstones

API_PAGE = (Path(__file__).parents[1] / "docs" / "reference" / "api.md").read_text("utf-8")


def is_ours(thing):
    return getattr(thing, "__module__", "").startswith("stepstones.")


def public_things():
    """Return the functions and classes of the API page by name, each once."""
    things = {}
    listed = re.findall(r"^::: (.*)(?:\n +options:\n +members: \[(.*)\])?", API_PAGE, re.M)
    for module_name, members in listed:
        module = importlib.import_module(module_name)
        for name in members.split(", ") if members else module.__all__:
            thing = getattr(module, name)
            if (inspect.isclass(thing) or inspect.isfunction(thing)) and is_ours(thing):
                things.setdefault(thing, f"{module_name}.{name}".removeprefix("stepstones."))
    return {name: thing for thing, name in things.items()}


def public_methods(name, cls):
    return {
        f"{name}.{member}": getattr(cls, member)
        for member, value in vars(cls).items()
        if not member.startswith("_")
        and isinstance(value, staticmethod | classmethod | type(public_methods))
        and is_ours(getattr(cls, member))
    }


THINGS = public_things()
CLASSES = {name: thing for name, thing in THINGS.items() if inspect.isclass(thing)}
FUNCTIONS = {name: thing for name, thing in THINGS.items() if name not in CLASSES}
for class_name, public_class in CLASSES.items():
    FUNCTIONS |= public_methods(class_name, public_class)


def unexplained_arguments(function, text):
    arguments = [a for a in inspect.signature(function).parameters if a not in ("self", "cls")]
    return [a for a in arguments if not re.search(rf"^ +\**{a}: \S", text, re.M)]


def examples_of(thing):
    found = re.findall(r"```python\n(.*?)```", inspect.getdoc(thing) or "", re.DOTALL)
    return [textwrap.dedent(example) for example in found]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_explains_its_arguments_and_result(name):
    function = FUNCTIONS[name]
    text = inspect.getdoc(function)
    assert text
    assert unexplained_arguments(function, text) == []
    if inspect.signature(function).return_annotation not in (None, "None"):
        assert re.search(r"\A(Return|Yield) |^(Returns|Yields):", text, re.M)


@pytest.mark.parametrize("name", CLASSES)
def test_a_class_explains_its_arguments_and_has_an_example(name):
    cls = CLASSES[name]
    assert "```python" in (cls.__doc__ or "")
    constructor = vars(cls).get("__init__")
    if is_ours(constructor) and constructor.__code__.co_filename.endswith(".py"):
        text = f"{inspect.getdoc(cls)}\n{inspect.getdoc(constructor)}"
        assert unexplained_arguments(constructor, text) == []


WITH_EXAMPLES = {name: t for name, t in (CLASSES | FUNCTIONS).items() if examples_of(t)}


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_an_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # Other tests have the other cores.
    code = "\n".join(examples_of(WITH_EXAMPLES[name]))
    exec(code, {"stepstones": stepstones, "np": np, "gym": gym})
    assert name in CLASSES or name.rpartition(".")[2] in code
