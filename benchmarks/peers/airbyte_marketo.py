"""Starts Airbyte's Marketo source, polling each second instead of each minute."""

from source_marketo.run import run
from source_marketo.source import MarketoExportBase

if __name__ == "__main__":
    MarketoExportBase.poll_interval = 1
    run()
