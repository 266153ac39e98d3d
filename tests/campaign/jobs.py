"""The pipelines under test. Each knows what its destination should hold."""

from collections import defaultdict
from datetime import timedelta

from martech_sandbox.marketo import Marketo
from martech_sandbox.sfmc import Column, Sfmc
from tests.campaign.troubles import flip_switches
from tests.support.tenants import marketo_config, sfmc_config


class Job:
    #: About how many calls a first run makes.
    usual_calls = 25
    #: Whether the target's work shows in `calls`.
    target_is_counted = True

    def __init__(self, box, random, folder):
        self.box, self.random, self.folder = box, random, folder
        self.services = []
        self.switches = {}
        self.start = box.clock.now() - timedelta(days=70)
        self.set_up()

    def serve(self, kind):
        service = self.box.serve(kind(self.box.clock, self.random.randrange(10**6)))
        self.switches[len(self.services)] = flip_switches(self.random, service)
        self.services.append(service)
        return service

    def calls(self):
        return sum(service.calls.count() for service in self.services)

    def sfmc_config(self, sfmc, **settings):
        offset = sfmc.switches.utc_offset_hours
        return sfmc_config(sfmc, server_utc_offset_hours=offset, **settings)

    def marketo_config(self, **settings):
        self.marketo.limits.calls_per_window = 10_000
        quick = {"max_calls_per_20_seconds": 10_000, "rate_limit_wait_seconds": 0.01}
        start = self.start.isoformat()
        return marketo_config(self.marketo, start_date=start, **quick, **settings)

    def target(self, **settings):
        return None

    def keep(self, records):
        """For a job with no target: take the records that a STATE vouched for."""

    def late(self):
        """Rows of the source that a run may not see until the lookback has passed."""
        return set()

    def check_after_failure(self):
        """What must hold however a run ended."""


class Collected(Job):
    """A tap alone. Its rows are upserted by the keys that `identify` gives."""

    def __init__(self, *args):
        self.rows = set()
        super().__init__(*args)

    def keep(self, records):
        self.rows |= {self.identify(one["stream"], one["record"]) for one in records}

    def destination(self):
        return self.rows


class Events(Collected):
    def set_up(self):
        self.sfmc = self.serve(Sfmc)
        self.sfmc.add_unit(200, "Child")
        self._late, self._all = set(), set()
        for mid in (100, 200):
            bursts = self.random.choice([0, 1, 5])
            count = self.random.choice([0, 40, 400])
            made = self.sfmc.generate.events(
                "ClickEvent", count, bursts=bursts, mid=mid
            )
            self._all |= {(mid, event["SubscriberKey"]) for event in made}

    def change(self):
        now = self.box.clock.now()
        for hours in (0, 0, 3, 20):
            name = f"new-{len(self._all)}"
            event = {"SendID": 1, "SubscriberKey": name, "EventDate": now}
            visible = now + timedelta(hours=hours)
            self.sfmc.add("ClickEvent", [event], visible_at=visible)
            self._all.add((100, name))
            if hours:
                self._late.add((100, name))

    def tap(self, **settings):
        settings |= {"streams": ["click_events"], "account_ids": [100, 200]}
        return "tap-sfmc", self.sfmc_config(self.sfmc, page_size=20, **settings)

    def identify(self, stream, record):
        return record["_sdc_account_id"], record["SubscriberKey"]

    def source(self):
        return self._all

    def late(self):
        return self._late


class Tables(Collected):
    usual_calls = 60
    KEYS = (
        ("de_web_log", "Id"),
        ("de_orders", "Id"),
        ("subscribers", "SubscriberKey"),
        ("contacts", "ContactKey"),
        ("campaigns", "name"),
        ("assets", "name"),
        ("sends", "ID"),
    )

    def set_up(self):
        self.sfmc = self.serve(Sfmc)
        self.sfmc.populate(90)

    def change(self):
        for de in map(self.sfmc.de, ("WebLog", "Orders")):
            de.put([{"Id": len(de) + 1}])

    def tap(self, **settings):
        settings |= {"streams": list(dict(self.KEYS)), "contact_page_size": 25}
        return "tap-sfmc", self.sfmc_config(self.sfmc, page_size=10, **settings)

    def identify(self, stream, record):
        return stream, record[dict(self.KEYS)[stream]]

    def source(self):
        sfmc = self.sfmc
        tables = {
            "de_web_log": sfmc.de("WebLog").rows(),
            "de_orders": sfmc.de("Orders").rows(),
            "subscribers": sfmc.objects("Subscriber"),
            "contacts": [
                {"ContactKey": row["Contact Key"]}
                for row in sfmc.attribute_set("Contact").rows()
            ],
            "campaigns": sfmc.objects("campaigns"),
            "assets": sfmc.objects("assets"),
            "sends": sfmc.objects("Send"),
        }
        return {self.identify(n, row) for n, rows in tables.items() for row in rows}


class Activities(Collected):
    def set_up(self):
        self.marketo = self.serve(Marketo)
        self.marketo.generate_leads(10)
        self.types = self.marketo.generate_activities(300, types=4, start=self.start)
        self._late = set()

    def change(self):
        for hours in (0, 0, 3, 20):
            visible = self.box.clock.now() + timedelta(hours=hours)
            kind = self.random.choice(self.types)
            made = self.marketo.activities.add(kind, 1, visible_at=visible)
            if hours:
                self._late.add(made.guid)

    def tap(self, **settings):
        return "tap-marketo", self.marketo_config(streams=["activities"], **settings)

    def identify(self, stream, record):
        return record["marketoGUID"]

    def source(self):
        return {one.guid for one in self.marketo.activities.visible(*self.types)}

    def late(self):
        return self._late


class FromCustomers(Job):
    """Its source is a Data Extension in which rows come, change and go."""

    def set_up(self):
        self.sfmc = self.serve(Sfmc)
        self.sfmc.populate(120)
        self.customers = self.sfmc.de("Customers")

    def change(self):
        self.sfmc.change()

    def tap(self, **settings):
        settings |= {"streams": ["de_customers"], "page_size": 15}
        return "tap-sfmc", self.sfmc_config(self.sfmc, **settings)


class DeMirror(FromCustomers):
    usual_calls = 45
    KEYED = True
    COMPARED = ("SubscriberKey", "FirstName", "Points", "Balance", "OptedIn")

    def set_up(self):
        super().set_up()
        self.other = self.serve(Sfmc)
        columns = [
            Column(c.name, c.type, c.length, c.scale, key=c.key and self.KEYED)
            for c in self.customers.columns
        ]
        self.copy = self.other.add_de("Copy", columns, self.customers.rows()[:100])
        self.copy.put([{"SubscriberKey": "stale"}])
        self._before = self._keys(self.copy)

    def target(self, **settings):
        settings = {"operation": "replace", "batch_size_rows": 30} | settings
        config = self.sfmc_config(self.other, data_extension_key="Copy", **settings)
        return "target-sfmc-de", config

    def _keys(self, de):
        return {row["SubscriberKey"] for row in de.rows()}

    def _rows(self, de):
        # Numbered, so that a row which is there twice shows.
        seen = defaultdict(int)
        for row in de.rows():
            seen[row["SubscriberKey"]] += 1
            yield seen[row["SubscriberKey"]], *(row[name] for name in self.COMPARED)

    def source(self):
        return set(self._rows(self.customers))

    def destination(self):
        return set(self._rows(self.copy))

    def check_after_failure(self):
        staying = self._before & self._keys(self.customers)
        assert staying <= self._keys(self.copy), "a member was removed"


class KeylessMirror(DeMirror):
    KEYED = False

    def set_up(self):
        super().set_up()
        # There is then no way to replace the rows, and the target says so.
        if self.other.switches.clear_data == "refused":
            self.other.switches.clear_data = "done"

    def check_after_failure(self):
        """It is cleared and loaded, so it can be short until the next run."""


class DeIncrements(DeMirror):
    def set_up(self):
        super().set_up()
        self.copy.clear()

    def change(self):
        now, rows = self.box.clock.now(), self.random.sample(self.customers.rows(), 6)
        points = {"Points": self.random.randrange(10**6), "ModifiedDate": now}
        self.customers.put(row | points for row in rows)
        self.customers.put([{"SubscriberKey": f"undated-{len(self.customers)}"}])

    def tap(self, **settings):
        by_date = {"key": "Customers", "incremental_column": "ModifiedDate"}
        return super().tap(data_extensions=[by_date], **settings)

    def target(self, **settings):
        return super().target(operation="upsert", **settings)

    def check_after_failure(self):
        """An upsert removes nobody."""


class FromLeads(Job):
    """Its source is Marketo's leads, which are added, edited, deleted and merged."""

    usual_calls = 40

    def set_up(self):
        self.marketo = self.serve(Marketo)
        self.marketo.populate(60)

    def change(self):
        self.marketo.change()
        gone, winner, loser = self.random.sample(list(self.marketo.leads), 3)
        self.marketo.leads.delete(gone)
        self.marketo.leads.merge(winner, [loser])

    def tap(self, **settings):
        settings |= {
            "included_fields": ["firstName", "leadScore"],
            "emit_deletes": True,
        }
        return "tap-marketo", self.marketo_config(streams=["leads"], **settings)


class LeadsToDe(FromLeads):
    COMPARED = ("id", "firstName", "leadScore")

    def set_up(self):
        super().set_up()
        self.sfmc = self.serve(Sfmc)
        self.sfmc.populate(1)

    def target(self, **settings):
        settings |= {"data_extension_key": "Leads", "batch_size_rows": 10}
        return "target-sfmc-de", self.sfmc_config(self.sfmc, **settings)

    def _rows(self, rows):
        return {tuple(row[name] for name in self.COMPARED) for row in rows}

    def source(self):
        return self._rows(self.marketo.leads.rows(*self.COMPARED))

    def destination(self):
        return self._rows(self.sfmc.de("Leads").rows())


JOBS = [Events, Tables, Activities, DeMirror, KeylessMirror, DeIncrements, LeadsToDe]
