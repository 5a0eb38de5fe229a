"""BERTopic with its own default reducer, saved and loaded in each way. It never names lowdim."""

import json
from pathlib import Path

import numpy as np
from bertopic import BERTopic


def main(folder):
    texts = json.loads(Path(folder, "texts.json").read_text())
    vectors, is_new = np.load(f"{folder}/vectors.npy"), np.arange(len(texts)) % 5 == 0
    old, new = (np.array(texts)[chosen].tolist() for chosen in (~is_new, is_new))
    np.random.seed(0)  # noqa: NPY002, since the default reducer has no seed of its own
    model = BERTopic().fit(old, vectors[~is_new])
    result = {
        "reducer": type(model.umap_model).__module__,
        "topics": np.array(model.topics_).tolist(),
        "new": np.array(model.transform(new, vectors[is_new])[0]).tolist(),
        "figures": [
            len(model.visualize_topics().data),
            len(model.visualize_documents(old, embeddings=vectors[~is_new]).data),
        ],
    }
    for kind in "pickle", "safetensors", "pytorch":
        model.save(f"{folder}/{kind}", serialization=kind, save_embedding_model=False)
        loaded = BERTopic.load(f"{folder}/{kind}")
        result[kind] = np.array(loaded.transform(new, vectors[is_new])[0]).tolist()
    return result
