"""What the adapters share: their constructors, their refusals, and scikit-learn's contract."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self, TypeVar, dataclass_transform

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import validate_data

from lowdim.core import parameters
from lowdim.core.errors import ParameterError
from lowdim.core.types import Array

T = TypeVar("T")


@dataclass_transform(eq_default=False)
def with_constructor(cls: type[T]) -> type[T]:
    """Give an estimator an `__init__` that stores its annotated fields, as scikit-learn asks."""
    return dataclass(eq=False, repr=False)(cls)


class Adapter(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """The base of the estimators that have another library's parameters and attributes."""

    embedding_: Array

    def fit_transform(self, X: Any, y: Any = None, **fit_params: Any) -> Any:
        """Embed the rows of X, and return `embedding_`."""
        return self.fit(X, y, **fit_params).embedding_

    @property
    def _n_features_out(self) -> int:
        return self.embedding_.shape[1]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        is_square = getattr(self, "metric", None) == "precomputed"
        tags.input_tags.pairwise = tags.input_tags.positive_only = is_square
        return tags

    def _keep(self, X: Any, **attributes: Any) -> Self:
        """Replace the last fit's attributes. A fit ends with this, so a failure changes nothing."""
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        self.__dict__.update(attributes)
        validate_data(self, X if hasattr(X, "shape") else np.asarray(X), skip_check_array=True)
        return self


def unsupported(name: str, value: Any, advice: str = "") -> ParameterError:
    """The error for an argument that would change the result, and that lowdim cannot honour."""
    return ParameterError(f"lowdim.compat does not offer {name}={value!r}. {advice}".rstrip())


def require_defaults(given: Mapping[str, Any], **defaults: Any) -> None:
    """Refuse the first of some arguments that is not at its default."""
    for name, default in defaults.items():
        if not np.array_equal(given[name], default):
            raise unsupported(name, given[name], f"Leave it at {default!r}.")


def threads(n_jobs: Any) -> Any:
    """lowdim's `n_jobs`. Under None the peers still use all cores, through BLAS or OpenMP."""
    return -1 if n_jobs is None else n_jobs


def seed_of(random_state: Any) -> int:
    """One seed for all the stages of a fit. The peers also take the module `numpy.random`."""
    return parameters.seed(check_random_state(None) if random_state is np.random else random_state)


def components_of(model: Any) -> Array:
    """A fitted estimator's `component_labels_`, to which lowdim's warnings refer."""
    return getattr(model, "component_labels_", np.zeros(len(model.embedding_), np.int64))


def float_type(X: Any) -> type[np.floating]:
    """The type of a result that keeps its input's precision: float32 for float32, else float64."""
    types = getattr(X, "dtypes", ()) if hasattr(X, "columns") else [getattr(X, "dtype", None)]
    return np.float32 if {str(one).lower() for one in types} == {"float32"} else np.float64
