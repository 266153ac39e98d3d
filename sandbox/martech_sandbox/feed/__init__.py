"""Personalization's Manual Segment ETL feed: its folders, SFTP server and jobs."""

from martech_sandbox.feed.jobs import Job
from martech_sandbox.feed.service import Feed
from martech_sandbox.feed.switches import Switches

__all__ = ["Feed", "Job", "Switches"]
