"""The business units that a run reads."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from martech_core.errors import ConfigError
from martech_sfmc.auth import Tenant, Unit
from martech_sfmc.rest import unit_ids
from martech_sfmc.units import active_mids, parent_mid
from tap_sfmc.once import once


class Account(NamedTuple):
    mid: int
    unit: Unit


class Accounts:
    def __init__(self, tenant: Tenant) -> None:
        self._tenant = tenant
        self._asked = _read_ids(tenant.config.get("account_ids", ()))
        self._home = once(lambda: Account(unit_ids(tenant.unit())[0], tenant.unit()))
        self.chosen = once(self._choose)
        #: The owner of what is shared. The package may have no access to it.
        self.parent = once(self._find_parent)

    def _choose(self) -> list[Account]:
        if self._asked is None:
            if self._tenant.legacy:
                raise ConfigError(
                    "A legacy (v1) package reads only its own business unit. Leave "
                    "`account_ids` unset."
                )
            return [self._account(mid) for mid in active_mids(self.parent().unit)]
        return [self._account(mid) for mid in self._asked] or [self._home()]

    def _find_parent(self) -> Account:
        known = self.chosen()[0] if self._asked else self._home()
        mid = self._tenant.config.get("parent_account_id") or parent_mid(known.unit)
        return self._account(mid)

    def _account(self, mid: int) -> Account:
        signed_in = self._tenant.legacy or not self._asked
        if signed_in and mid == self._home().mid:
            return self._home()
        return Account(mid, self._tenant.unit(mid))


def _read_ids(given: Iterable[str]) -> list[int] | None:
    """None stands for all."""
    words = re.findall(r"[^\s,;]+", " ".join(given).lower())
    if words == ["all"]:
        return None
    if not all(re.fullmatch("0*[1-9][0-9]{0,17}", word) for word in words):
        raise ConfigError(
            "`account_ids` must be `all`, or a list of MIDs such as [7281698, 7281699]."
        )
    return list(dict.fromkeys(map(int, words)))
