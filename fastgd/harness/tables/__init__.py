"""From a user's table to arrays for training, and back to CSV."""

from .dataset import Dataset, load_dataset
from .encoder import Encoder
from .new_rows import NewRows, read_features
from .output import write_csv

__all__ = ["Dataset", "Encoder", "NewRows", "load_dataset", "read_features", "write_csv"]
