"""Every public function and class documents itself in place, in numpydoc's sections."""

import dataclasses
import inspect
import re

import pytest

import lowdim
from lowdim.methods.base import Embedding

# Users get these as results, and never call their constructors.
RESULTS = (
    lowdim.Clusters,
    lowdim.Comparison,
    lowdim.Evaluation,
    lowdim.Explanation,
    lowdim.Step,
    lowdim.quality.Tear,
    lowdim.TableModel,
    lowdim.quality.Alignment,
)
EXPORTS = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (lowdim, lowdim.quality, lowdim.plot, lowdim.datasets)
    for name in module.__all__
}


def is_subclass(value, base):
    return inspect.isclass(value) and issubclass(value, base)


def each(condition=lambda value: True):
    """Run a test on each public function and class that meets a condition."""
    chosen = {
        name: value
        for name, value in EXPORTS.items()
        if callable(value) and not is_subclass(value, BaseException) and condition(value)
    }
    return pytest.mark.parametrize("public", list(chosen.values()), ids=list(chosen))


def sections(public):
    """The text under each heading of the object's own docstring, not of an inherited one."""
    _, *found = re.split(r"(?m)^(\w[\w ]*)\n-{3,}\n", inspect.cleandoc(public.__doc__ or ""))
    return dict(zip(found[::2], found[1::2], strict=True))


def described(public, heading):
    """The names in a section that have an indented description, alone or as "a, b : type"."""
    entries = re.findall(r"(?m)^([\w*][\w*, ]*?)(?: :.*)?\n +\S", sections(public).get(heading, ""))
    return {name.strip(" *") for entry in entries for name in entry.split(",")}


@each(lambda value: value not in RESULTS)
def test_every_parameter_is_described(public):
    assert set(inspect.signature(public).parameters) - described(public, "Parameters") == set()


@each(lambda value: value in RESULTS)
def test_every_field_of_a_result_is_described(public):
    names = getattr(public, "_fields", None) or [f.name for f in dataclasses.fields(public)]
    fields = {name for name in names if not name.startswith("_")}
    assert fields - described(public, "Attributes") == set()


@each(inspect.isfunction)
def test_a_function_says_what_it_returns(public):
    returns_something = inspect.signature(public).return_annotation is not None
    assert ("Returns" in sections(public)) == returns_something


@each()
def test_there_is_an_example(public):
    assert ">>> " in sections(public).get("Examples", "")


@each(lambda value: is_subclass(value, Embedding))
def test_an_estimator_cites_its_method(public):
    assert sections(public).get("References", "").strip()


@each(lambda value: is_subclass(value, Embedding))
def test_every_fitted_attribute_is_described(public):
    assert set(public._ATTRIBUTES) - described(public, "Attributes") == set()


@each()
def test_no_pointer_stands_in_for_a_description(public):
    assert not re.search(r"\bAs\s+in\b", public.__doc__ or "")
