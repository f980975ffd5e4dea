"""Which service to call, and with which key."""

import ipaddress
import os

import httpx

from lossforge.errors import InvalidInput

DEFAULT_URL = "http://127.0.0.1:8000"


def find_url(given: str | None) -> httpx.URL:
    text = (given or os.environ.get("LOSSFORGE_URL") or DEFAULT_URL).strip()
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or url.userinfo or url.query:
        raise InvalidInput(f"LOSSFORGE_URL, or `url`, must look like {DEFAULT_URL} or https://host/path.", "url")
    return url


def on_this_machine(url: httpx.URL) -> bool:
    try:
        return ipaddress.ip_address(url.host).is_loopback
    except ValueError:
        return url.host == "localhost"


def find_key(given: str | None, url: httpx.URL) -> str | None:
    """The admin key of this machine's installation is offered to this machine alone."""
    key = given or os.environ.get("LOSSFORGE_KEY") or (_installed_key() if on_this_machine(url) else "")
    key = key.strip()
    if not (key.isascii() and key.isprintable()):
        raise InvalidInput("The key holds characters that no key has. Copy it again.", "key")
    return key or None


def _installed_key() -> str:
    from lossforge.settings import admin_key_file, read_settings

    settings = read_settings()
    try:
        return settings.admin_key or admin_key_file(settings.data_dir).read_text()
    except OSError:
        return ""
