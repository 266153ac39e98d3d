"""Pipelines that end in a Personalization segment."""

from martech_sandbox.feed import Feed
from tests.campaign.jobs import FromCustomers, FromLeads
from tests.support.cli import QUICK_RETRIES

SEGMENT = "aB3dE"


class ToSegment:
    """Delivers by SFTP or to a folder. Members are known by `user_id_field`."""

    def set_up(self):
        super().set_up()
        self.feed = feed = self.serve(Feed, self.folder / "feed")
        # Here nobody is tracked beforehand, and some ids are short.
        feed.switches.unknown_users = "created"
        feed.switches.short_identities = "accepted"
        # Such a feed takes each upload away half-way, and every run fails saying so.
        if feed.switches.other_names == "failed" or feed.switches.rename == "refused":
            feed.switches.picks_up_at_once = False
        feed.add_segment(SEGMENT)
        self._place = {"output_dir": str(feed.inbound)}
        self.target_is_counted = self.random.random() < 0.7
        if self.target_is_counted:
            sftp = feed.serve_sftp(self.box) | {"timeout_seconds": 1.5}
            sftp["rename"] = feed.switches.rename != "refused"
            self._place = {"sftp": sftp, "compression": "gzip"}
        self._before = set()

    def target(self, **_):
        settings = {"segment_id": SEGMENT, "snapshot_dir": "snapshots", **self.SETTINGS}
        return "target-segment-etl", self._place | QUICK_RETRIES | settings

    def destination(self):
        self.feed.process()
        return self.feed.members(SEGMENT)

    def check_after_failure(self):
        # At times the files are left waiting, for the next run to meet.
        if self.random.random() < 0.5:
            staying = self._before & self.source()
            assert staying <= self.destination(), "a member was removed"

    def change(self):
        self._before = self.feed.members(SEGMENT) & self.source()
        super().change()


class ListSync(ToSegment, FromLeads):
    SETTINGS = {"mode": "sync", "user_id_field": "id"}
    usual_calls = 25

    def tap(self, **settings):
        settings |= {"streams": ["list_leads"], "list_ids": [1001]}
        return "tap-marketo", self.marketo_config(**settings)

    def source(self):
        return set(map(str, self.marketo.lists.members(1001)))


class DeReplace(ToSegment, FromCustomers):
    SETTINGS = {"mode": "replace", "user_id_field": "SubscriberKey"}

    def source(self):
        return {row["SubscriberKey"] for row in self.customers.rows()}


class LeadsDelta(ToSegment, FromLeads):
    SETTINGS = {"user_id_field": "id", "max_file_rows": 25}

    def source(self):
        return set(map(str, self.marketo.leads))
