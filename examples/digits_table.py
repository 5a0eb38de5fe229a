"""Write scikit-learn's handwritten digits as a table: python digits_table.py digits.csv"""

import argparse
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("path", type=Path)
path = parser.parse_args().path

digits = load_digits()
header = ",".join(["digit", *digits.feature_names])
path.parent.mkdir(parents=True, exist_ok=True)
np.savetxt(path, np.c_[digits.target, digits.data], "%d", ",", header=header, comments="")
