from .errors import SczooError as SczooError
from .methods import list_methods as list_methods
from .progress import Progress as Progress
from .request import Choice as Choice
from .request import Request as Request
from .results import Results as Results
from .running import Outcome as Outcome
from .running import run as run
