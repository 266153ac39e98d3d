"""A client of Marketo's REST API. It knows nothing of Singer."""

from tap_marketo.api.limits import Limits
from tap_marketo.api.marketo import Marketo

__all__ = ["Limits", "Marketo"]
