"""From a user's table to arrays for training, and back to CSV."""

from fastgd.tables.conventions import Conventions
from fastgd.tables.dataset import Dataset, load_dataset
from fastgd.tables.encoder import Encoder
from fastgd.tables.new_rows import NewRows, read_features
from fastgd.tables.output import write_csv

__all__ = ["Conventions", "Dataset", "Encoder", "NewRows", "load_dataset", "read_features", "write_csv"]
