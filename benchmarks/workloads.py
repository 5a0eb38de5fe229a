"""The benchmark's data sets, built once and cached as .npy files."""

import gzip
import os
import subprocess
from collections.abc import Callable
from pathlib import Path

import numpy as np

CACHE = Path(os.environ.get("LOWDIM_BENCH_CACHE", Path.home() / ".cache" / "lowdim-bench"))
FASHION_MNIST = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))
SENTENCE_MODEL = "Xenova/all-MiniLM-L6-v2"

Labelled = tuple[np.ndarray, np.ndarray]


def images() -> Labelled:
    """Fashion-MNIST (Xiao, Rasul and Vollgraf), the 60,000 training images first."""
    if not FASHION_MNIST.is_dir():
        raise SystemExit(
            "Install Debian's dataset-fashion-mnist, or set FASHION_MNIST to a folder "
            "that holds its four .gz files."
        )

    def read(kind: str, header: int) -> np.ndarray:
        files = (FASHION_MNIST / f"{part}-{kind}-ubyte.gz" for part in ("train", "t10k"))
        parts = [gzip.decompress(file.read_bytes())[header:] for file in files]
        return np.frombuffer(b"".join(parts), np.uint8)

    return read("images-idx3", 16).reshape(-1, 784) / np.float32(255), read("labels-idx1", 8)


def images_50() -> Labelled:
    from sklearn.decomposition import PCA

    X, labels = load("images")
    return PCA(50, svd_solver="covariance_eigh").fit_transform(X), labels


def package_descriptions(count: int = 40_000) -> tuple[list[str], list[str]]:
    """Distinct one-line descriptions of Debian's packages, and their sections."""
    listing = subprocess.check_output(["apt-cache", "dumpavail"], text=True)
    sections = {}
    for entry in listing.strip().split("\n\n"):
        fields = dict(line.partition(": ")[::2] for line in entry.splitlines())
        if "Description" in fields and "Section" in fields:
            sections[fields["Description"]] = fields["Section"]
    if len(sections) < count:
        raise SystemExit("The text workload needs Debian's package lists: run `apt-get update`.")
    sentences = np.random.default_rng(0).permutation(sorted(sections))[:count].tolist()
    return sentences, [sections[sentence] for sentence in sentences]


def text() -> Labelled:
    """The package descriptions as unit vectors of all-MiniLM-L6-v2, with mean pooling."""
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    sentences, sections = package_descriptions()
    tokenizer = Tokenizer.from_file(hf_hub_download(SENTENCE_MODEL, "tokenizer.json"))
    tokenizer.padding = None
    tokens = [encoding.ids for encoding in tokenizer.compile().encode_batch(sentences)]
    model = onnxruntime.InferenceSession(hf_hub_download(SENTENCE_MODEL, "onnx/model.onnx"))
    lengths = np.array([len(ids) for ids in tokens])
    X = np.empty((len(sentences), 384), np.float32)
    for length in np.unique(lengths):  # batches of one length need no padding
        same = np.flatnonzero(lengths == length)
        for batch in np.array_split(same, len(same) // 64 + 1):
            ids = np.array([tokens[i] for i in batch], np.int64)
            feed = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
            X[batch] = model.run(None, feed)[0].mean(axis=1)
    return X / np.linalg.norm(X, axis=1, keepdims=True), np.unique(sections, return_inverse=True)[1]


def digits() -> Labelled:
    from sklearn.datasets import load_digits

    return load_digits(return_X_y=True)


BUILDERS: dict[str, Callable[[], Labelled]] = {
    "images": images,
    "images-50": images_50,
    "text": text,
    "digits": digits,
}


def load(name: str) -> Labelled:
    files = [CACHE / f"{name}.{part}.npy" for part in ("X", "labels")]
    if not all(file.exists() for file in files):
        CACHE.mkdir(parents=True, exist_ok=True)
        for file, array in zip(files, BUILDERS[name](), strict=True):
            np.save(file, array)
    return np.load(files[0]), np.load(files[1])
