"""Settings that point a plugin at a sandbox service, and waste no time."""

from tests.support.cli import QUICK_RETRIES


def _credentials(service):
    return {"client_id": service.client_id, "client_secret": service.client_secret}


def sfmc_config(sfmc, **settings):
    return {"auth_uri": sfmc.url, **_credentials(sfmc), **QUICK_RETRIES, **settings}


def marketo_config(marketo, **settings):
    quick = {**QUICK_RETRIES, "poll_interval_seconds": 0.02}
    return {"endpoint": marketo.url, **_credentials(marketo), **quick, **settings}
