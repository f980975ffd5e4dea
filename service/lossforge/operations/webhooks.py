"""Telling a caller that a job has ended, in the Standard Webhooks format (standardwebhooks.com)."""

import base64
import hmac
import logging
import time

import httpx

from lossforge.errors import InvalidInput
from lossforge.runtime import logs
from lossforge.settings import Settings
from lossforge.store import Store
from lossforge.store.deliveries import Delivery

TRIES = 9
_TIMEOUT_SECONDS = 10


def check_destination(address: str, settings: Settings) -> httpx.URL:
    """Parsed by the library that will call it, so that the host checked is the host called."""
    try:
        url = httpx.URL(address)
        host = url.raw_host.decode()
    except (httpx.InvalidURL, ValueError):
        raise InvalidInput("`webhook` is not a URL.", "webhook") from None
    if url.scheme not in ("http", "https") or url.userinfo or not 0 < (url.port or 1) < 2**16:
        raise InvalidInput("`webhook` must be an http or https URL with no user name or password.", "webhook")
    host = f"[{host}]" if ":" in host else host
    port = url.port or (443 if url.scheme == "https" else 80)
    if host not in settings.webhook_hosts and f"{host}:{port}" not in settings.webhook_hosts:
        raise InvalidInput(
            f"Webhooks may not go to {host!r}. Ask the operator to add it to LOSSFORGE_WEBHOOK_HOSTS.", "webhook"
        )
    return url


def deliver_due(store: Store) -> None:
    while delivery := store.deliveries.take(seconds=3 * _TIMEOUT_SECONDS):
        failure = _send(delivery, store.settings)
        about = {"job_id": delivery.job, "webhook_id": delivery.id, "tries": delivery.tries, "cause": failure}
        if failure is None:
            store.deliveries.remove(delivery.id)
            logs.note("webhook delivered", logging.INFO, None, **about)
        elif delivery.tries >= TRIES:
            store.deliveries.remove(delivery.id)
            logs.note("webhook given up", logging.ERROR, None, **about)
        else:
            store.deliveries.postpone(delivery.id, store.settings.webhook_retry_seconds * 3 ** (delivery.tries - 1))
            logs.note("webhook failed, and will be tried again", logging.WARNING, None, **about)


def _send(delivery: Delivery, settings: Settings) -> str | None:
    """What went wrong, if anything."""
    timestamp = str(int(time.time()))
    signature = hmac.digest(settings.webhook_key, f"{delivery.id}.{timestamp}.{delivery.body}".encode(), "sha256")
    headers = {
        "content-type": "application/json",
        "webhook-id": delivery.id,
        "webhook-timestamp": timestamp,
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }
    try:
        url = check_destination(delivery.url, settings)  # The list may have changed since the job was submitted.
        with (
            # With a transport of its own, the client takes no proxy from the environment.
            httpx.Client(transport=httpx.HTTPTransport(), follow_redirects=False, timeout=_TIMEOUT_SECONDS) as client,
            client.stream("POST", url, content=delivery.body, headers=headers) as response,
        ):
            return None if response.is_success else f"status {response.status_code}"
    except InvalidInput:
        return "host no longer listed"
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        return type(error).__name__
