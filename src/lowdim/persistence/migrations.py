"""From a file of format 1 to a document of today's format, which is then checked like any other.

Format 1 is a list of records, under the field names that the code had at that release. Only this
file knows those names, and it builds none of today's classes.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from lowdim.core.fields import State, require
from lowdim.core.types import Array
from lowdim.persistence.codec import csr_from, decode
from lowdim.spectral.landmarks import landmark_count

Record1: TypeAlias = dict[str, Any]  # a record's fields, with its name under "record"
_METRICS = (  # format 1 holds a metric's place in this list
    *("euclidean", "cosine", "correlation", "manhattan", "chebyshev"),
    *("minkowski", "hamming", "jaccard", "braycurtis", "canberra"),
)
_TAGS = ("tuple", "dict", "float", "scalar", "date", "datetime")


def from_format_1(index: dict[str, Any], read: Callable[[str], Array]) -> State:
    """The document of a format 1 index, whose arrays `read` fetches."""
    top = _last_object(index["objects"], read)
    name = top.get("record") if isinstance(top, dict) else None
    if name == "table model":
        return _estimator(top["estimator"]) | {"table": _table(top)}
    require(name in _METHODS, "it holds no estimator")
    return _estimator(top)


def _last_object(entries: list[dict[str, Any]], read: Callable[[str], Array]) -> Any:
    """Each entry refers only to earlier ones, and the last is the model."""
    built: list[Any] = []

    def value(node: Any) -> Any:
        if isinstance(node, list):
            return [value(item) for item in node]
        if not isinstance(node, dict):
            return node
        [(tag, content)] = node.items()
        if tag == "object":
            return built[content]
        require(tag in _TAGS, f"it holds the unknown value {tag!r}")
        if tag in ("tuple", "dict"):
            return (tuple if tag == "tuple" else dict)(value(content))
        return decode(
            {f"${tag}": [content[0], value(content[1])] if tag == "scalar" else content}, read
        )

    for entry in entries:
        if "array" in entry:
            built.append(read(entry["array"]))
        elif "items" in entry:
            built.append(np.array(value(entry["items"]), object))
        elif "csr" in entry:
            data, indices, indptr = value(entry["csr"])
            built.append(csr_from(indptr, indices, data, entry["shape"]))
        else:
            fields, state = (
                {key: value(item) for key, item in entry.get(group, {}).items()}
                for group in ("fields", "state")
            )
            own = {"parameters": fields, **state} if "state" in entry else fields
            built.append({**own, "record": entry["record"]})
    return built[-1]


def _estimator(old: Record1) -> State:
    points, settings = old["_points"], old["_settings"]
    fit_parameters, rest = _METHODS[old["record"]]
    derived = ("n_features_in_", "feature_names_in_")
    attributes = {k: v for k, v in old.items() if k.endswith("_") and k not in derived}
    chosen, state = rest(old) if len(old["_coordinates"]) > 1 else ({}, {})
    metric = {} if old["record"] == "kpca" else _metric(points["metric"][0])
    return {
        "method": old["record"],
        "parameters": old["parameters"],
        # `set_params` may have changed the parameters since the fit, but not its settings.
        "fit_parameters": {"n_components": settings["n_components"]} | metric | fit_parameters(old),
        "seed": old["_seed"],
        "search": _pick(points["search"], "method", "recall", "seed"),
        "points": _points(points),
        "positions": old["_coordinates"],
        "attributes": attributes | chosen,
        "state": state,
        "output": old.get("_sklearn_output_config", {}).get("transform"),
        "extras": {"smile": old["_idle_properties"]} if "_idle_properties" in old else None,
    }


def _pick(record: Record1, *names: str, **renamed: str) -> State:
    """Some fields under their own names, and some under new ones."""
    return {name: record[name] for name in names} | {
        new: record[was] for new, was in renamed.items()
    }


def _metric(kind: Any) -> State:
    if kind == "precomputed":
        return {"metric": kind}
    name = _METRICS[kind["code"]]
    return {"metric": name, "metric_params": {"p": kind["p"]} if name == "minkowski" else None}


def _points(points: Record1) -> State:
    distinct, space = points["distinct"], points["search"]["space"]
    state = _pick(points, "columns", "n_columns")
    state |= _pick(distinct, row_points="point_of", hashes="prints", hash_points="print_points")
    state |= {"values": space["rows"]}
    if space["record"] == "distances":
        return state | _pick(space, "unit", "largest", largest_diagonal="noise")
    if space["record"] == "raw features":
        return state
    return state | {"center": space["centre"].reshape(1, -1), "scale": space["scale"]}


def _table(model: Record1) -> State:
    steps = model["preparation"]
    carried = [(name, "other", False, "carried") for name in model["carried"]]
    return _pick(
        steps, "named", "missing", "medians", "spreads", "axes", "origin", centers="centres"
    ) | {
        # It did not record the table's order, nor which of two scales the numbers came from.
        "names": (*steps["columns"], *model["carried"]),
        "embedded": steps["columns"],
        "decisions": carried,
        "scale": "none" if steps["spreads"] is None else "standard",
    }


# For each method: the parameters of its fit, and then its new attributes and its state


def _umap_parameters(old: Record1) -> State:
    settings, forces = old["_settings"], old["_settings"]["forces"]
    names = "n_neighbors", "n_epochs", "local_connectivity", "set_op_mix_ratio"
    return {
        **_pick(settings, *names, "target_metric", "target_weight"),
        **_pick(forces, "repulsion_strength", "negative_sample_rate", "learning_rate", "spread"),
        "min_dist": 0.0,  # it was not kept, and a_ and b_ overrule it
    }


def _umap(old: Record1) -> tuple[State, State]:
    return _pick(old["_settings"]["forces"], a_="a", b_="b"), {}


def _tsne_parameters(old: Record1) -> State:
    settings = old["_settings"]
    schedule = {name: value for name, value in settings["schedule"].items() if name != "record"}
    schedule["learning_rate"] = schedule["learning_rate"] or "auto"
    return schedule | _pick(settings, "max_iter", "method", perplexity="perplexities")


def _spe_parameters(old: Record1) -> State:
    settings, rates = old["_settings"], {"learning_rate": "first_rate"}
    cooling = _pick(
        settings["cooling"], max_iter="cycles", final_learning_rate="last_rate", **rates
    )
    return cooling | _pick(settings, "n_neighbors", "cutoff")


def _stateless(old: Record1) -> tuple[State, State]:
    return {}, {}


def _layout(atlas: Record1, component: Callable[[Record1], State]) -> State:
    each = zip(atlas["division"]["groups"], atlas["scales"], atlas["shifts"], strict=True)
    components = [
        {"members": members, "scale": scale, "shift": shift, "reach": np.inf, **component(chart)}
        for (members, scale, shift), chart in zip(each, atlas["charts"], strict=True)
    ]
    k, labels = atlas["neighborhood"]["k"], atlas["division"]["labels"]
    return {"k": k, "labels": labels, "components": components}


def _lle_parameters(old: Record1) -> State:
    return _pick(old["_settings"], "n_neighbors", "method", "reg", "disconnected")


def _lle(old: Record1) -> tuple[State, State]:
    state = _layout(old["_atlas"], lambda chart: _pick(chart, "coordinates"))
    return {"n_neighbors_": state["k"]}, state


def _laplacian_parameters(old: Record1) -> State:
    return _pick(old["_settings"], "n_neighbors", "t", "disconnected")


def _diffusion_parameters(old: Record1) -> State:
    return _laplacian_parameters(old) | _pick(old["_settings"], "alpha", diffusion_time="time")


def _laplacian(old: Record1) -> tuple[State, State]:
    atlas = old["_atlas"]
    state = _layout(atlas, lambda chart: _pick(chart, "coordinates", "eigenvalues", "discounts"))
    return {"n_neighbors_": state["k"]}, {"t": atlas["charts"][0]["t"], **state}


def _isomap_parameters(old: Record1) -> State:
    settings = old["_settings"]
    names = "n_neighbors", "radius", "conformal", "max_angle", "n_landmarks", "n_prototypes"
    given = _pick(settings, *names, "disconnected", prune_short_circuits="prune")
    return given | {"symmetrize": "mutual" if settings["mutual"] else "union"}


def _isomap(old: Record1) -> tuple[State, State]:
    model = old["_unrolling"]
    search, found = model["points"]["search"], model["nearest"]
    state = {
        "prototypes": search["space"]["rows"] if old["_settings"]["n_prototypes"] else None,
        "search_recall": search["recall"],
        **_pick(found, neighbor_distances="distances", neighbor_indices="indices"),
        "edges": model["graph"],
        "tangent_dimension": model["atlas"]["neighborhood"]["dimension"],
        **_layout(model["atlas"], _geodesic_chart),
    }
    largest = state["components"][0]
    return {"n_landmarks_": landmark_count(largest["landmarks"], len(largest["members"]))}, state


def _geodesic_chart(chart: Record1) -> State:
    paths, scaling = chart["geodesics"], chart["scaling"]
    return {
        **_pick(paths, edges="graph", landmarks="sources"),
        "chances": np.full(len(paths["sources"]), len(paths["sources"]) / paths["graph"].shape[0]),
        "geodesics": paths["room"][: len(paths["sources"]), : paths["graph"].shape[0]].copy(),
        **_projection(scaling),
        **_pick(scaling, "coordinates", "subspace"),
        "densities": chart["densities"],
    }


def _projection(scaling: Record1) -> State:
    return _pick(scaling, "projector", kernel_means="means", offset="shift")


def _kernel_pca(old: Record1, model: Record1, landmarks: Array | None) -> tuple[State, State]:
    if model["record"] == "projection":
        return {}, {"linear": _pick(model, "mean", "axes")}
    chosen = {"n_landmarks_": landmark_count(landmarks, len(old["_coordinates"]))}
    return chosen, {"nystrom": {"landmarks": landmarks, **_projection(model)}}


def _kpca_parameters(old: Record1) -> State:
    settings = old["_settings"]
    kernel = _pick(settings["kernel"], "gamma", "degree", "coef0", kernel="kind")
    given = _pick(settings, "threshold", "n_landmarks", "alpha", "fit_inverse_transform")
    return given | kernel | {"kernel_params": settings["kernel"]["options"]}


def _kpca(old: Record1) -> tuple[State, State]:
    axes = old["_axes"]
    chosen, state = _kernel_pca(old, axes["model"], axes["landmarks"])
    sigma = axes["kernel"]["options"].get("sigma")
    return chosen | {"sigma_": sigma}, state | _pick(axes, "factors")


def _cmds_parameters(old: Record1) -> State:
    return _pick(old["_settings"], "n_landmarks", "additive_constant")


def _cmds(old: Record1) -> tuple[State, State]:
    model = old["_scaling"]["model"]  # a projection, or a scaling with its landmarks
    chosen, state = _kernel_pca(old, model.get("scaling", model), model.get("landmarks"))
    return chosen, state | {"constant": model.get("constant", 0.0)}


def _sammon_parameters(old: Record1) -> State:
    return _pick(old["_settings"], "n_init", "max_iter", "eps", "n_landmarks")


def _mds_parameters(old: Record1) -> State:
    kind = {"metric_mds": old["_settings"]["kind"] == "metric"}
    return _sammon_parameters(old) | kind | _pick(old, normalized_stress="_normalizes")


def _stress(old: Record1) -> tuple[State, State]:
    fitted = old["_map"]
    chosen = {
        "normalized_stress_": old.get("_normalizes", True),
        "n_landmarks_": landmark_count(fitted["landmarks"], len(old["_coordinates"])),
    }
    curve = None if fitted["curve"] is None else np.array(fitted["curve"])
    return chosen, _pick(fitted, "landmarks", "coordinates", "masses", "floor") | {"curve": curve}


_METHODS = {
    "umap": (_umap_parameters, _umap),
    "tsne": (_tsne_parameters, _stateless),
    "isomap": (_isomap_parameters, _isomap),
    "lle": (_lle_parameters, _lle),
    "laplacian": (_laplacian_parameters, _laplacian),
    "diffusion": (_diffusion_parameters, _laplacian),
    "kpca": (_kpca_parameters, _kpca),
    "cmds": (_cmds_parameters, _cmds),
    "mds": (_mds_parameters, _stress),
    "sammon": (_sammon_parameters, _stress),
    "spe": (_spe_parameters, _stateless),
}
