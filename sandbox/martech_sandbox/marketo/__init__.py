"""A Marketo instance: identity, REST, asset and bulk export APIs."""

from martech_sandbox.marketo.service import Marketo

__all__ = ["Marketo"]
