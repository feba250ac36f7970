from urllib.parse import urlsplit

from gates.errors import UsageError


def webhook_url(service_url: str, route: str) -> str:
    """From the service's address, given with or without the route."""
    try:
        parts = urlsplit(service_url.strip())
        is_plain = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_plain = False
    if not is_plain or parts.query or parts.fragment or " " in parts.geturl():
        raise UsageError(
            f"--url {service_url!r} is not an address. Give the one at which the forge can reach "
            "`testwright serve`, such as https://bot.example.com."
        )
    return parts.geturl().rstrip("/").removesuffix(route) + route
