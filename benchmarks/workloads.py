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


def shifted_images(count: int) -> Labelled:
    """Images moved by up to two pixels each way, in the 50 principal components of the originals.

    There are 1.75 million of those, so larger sets also move them by fractions of a pixel.
    """
    from sklearn.decomposition import PCA

    X, labels = load("images")
    pca, rng = PCA(50, svd_solver="covariance_eigh").fit(X), np.random.default_rng(0)
    padded = np.pad(X.reshape(-1, 28, 28), ((0, 0), (2, 2), (2, 2)))
    windows = (padded[:, i : i + 28, j : j + 28].reshape(-1, 784) for i, j in np.ndindex(5, 5))
    moved = np.stack([pca.transform(window) for window in windows]).reshape(5, 5, len(X), 50)
    if count <= 25 * len(X):
        chosen = rng.permutation(25 * len(X))[:count]
        return moved.reshape(-1, 50)[chosen], labels[chosen % len(X)]
    out, source = np.empty((count, 50), np.float32), rng.integers(len(X), size=count)
    for block in np.array_split(np.arange(count), count // 100_000):
        corner, part = np.divmod(4 * rng.random((2, len(block), 1), np.float32), 1)
        (i, j), shares = corner[:, :, 0].astype(int), [1 - part, part]
        out[block] = sum(
            moved[i + a, j + b, source[block]] * shares[a][0] * shares[b][1]
            for a, b in np.ndindex(2, 2)
        )
    return out, labels[source]


def roll() -> Labelled:
    """A Swiss roll with noise 0.05. In place of labels it has each row's position along it."""
    from sklearn.datasets import make_swiss_roll

    return make_swiss_roll(1_000_000, noise=0.05, random_state=0)


def digits() -> Labelled:
    from sklearn.datasets import load_digits

    return load_digits(return_X_y=True)


BUILDERS: dict[str, Callable[[], Labelled]] = {
    "images": images,
    "images-50": images_50,
    "text": text,
    "million": lambda: shifted_images(1_000_000),
    "ten-million": lambda: shifted_images(10_000_000),
    "roll": roll,
    "digits": digits,
}


def load(name: str, rows: int | None = None) -> Labelled:
    """The first rows of a workload."""
    files = [CACHE / f"{name}.{part}.npy" for part in ("X", "labels")]
    if not all(file.exists() for file in files):
        CACHE.mkdir(parents=True, exist_ok=True)
        for file, array in zip(files, BUILDERS[name](), strict=True):
            np.save(file, np.ascontiguousarray(array))
    return _head(files[0], rows), _head(files[1], rows)


def _head(file: Path, rows: int | None) -> np.ndarray:
    """Read without mapping the pages, which would count twice towards the peak memory."""
    mapped = np.load(file, mmap_mode="r")
    values = np.fromfile(file, mapped.dtype, mapped[:rows].size, offset=mapped.offset)
    return values.reshape(-1, *mapped.shape[1:])
