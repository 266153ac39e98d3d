"""A Marketing Cloud Engagement tenant: auth, SOAP and REST on one port."""

from martech_sandbox.sfmc.columns import Column
from martech_sandbox.sfmc.objects import EVENT_TYPES
from martech_sandbox.sfmc.service import Sfmc
from martech_sandbox.sfmc.switches import Switches
from martech_sandbox.sfmc.table import DataExtension, Table

__all__ = ["EVENT_TYPES", "Column", "DataExtension", "Sfmc", "Switches", "Table"]
