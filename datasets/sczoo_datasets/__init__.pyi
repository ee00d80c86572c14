from .dataset import Dataset as Dataset
from .errors import DatasetError as DatasetError
from .fetching import fetch as fetch
from .options import DataOptions as DataOptions
from .preparation import expand_groups as expand_groups
from .preparation import prepare as prepare
from .preparation import prepare_each as prepare_each
