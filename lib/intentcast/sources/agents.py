"""Parses user agents into device, system, browser and a crawler flag. The agent itself is not stored."""

import crawleruseragents
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

# The HTTP libraries of apps and servers. A scraper may use them too, but it runs no tracker.
_HTTP_LIBRARY = (
    r"(?i)^(?:python|aiohttp|httpx|go-http-client|okhttp|java|apache-httpclient|ahc/|jetty|axios|node|undici|got\b"
    r"|curl|wget|php|guzzle|ruby|faraday|libwww-perl|httpurlconnection|restsharp|sfdc-callout|amazon cloudfront)"
)

# The crawler list also matches some Android builds, and apps that fetch link previews. An in-app browser names its app
# too, so the phone's details and the app's name are removed before matching.
_BROWSER = r"^Mozilla/5\.0 \((?!.*(?i:compatible|https?:|preview|proxy|crawl|spider|bot[/;)-])).*(?:WebKit|Gecko)"
_APPS = (
    r"MetaIAB Facebook|WhatsApp|Viber|Sogou\w*Browser|SogouMSE|SogouSearch|Daum/|Hatena|Tumblr/|Notion/|Bluesky/"
    r"|Mastodon|Goodreads|Valve/Steam|PayPal/|GoPay|Podimo|upday/|mail\.ru"
)
_HARMLESS_IN_A_BROWSER = rf"(?<=Android)[^)]*+|\[FB[^\]]*+\]|{_APPS}"
_HARMLESS_IN_AN_APP = r"okhttp|(?<=Android)[^)]*?Build/[^);]*+"
_NATIVE_APP = r"(?i:okhttp)|^Dalvik/|CFNetwork/|Alamofire/"

# First match wins: Edge also says Chrome, and Chrome also says Safari.
_DEVICES = {
    "tablet": "iPad|Tablet|^Mozilla(?!.*Mobile).*Android",
    "mobile": rf"Mobi|iPhone|[Aa]ndroid|(?i:\bios\b)|{_NATIVE_APP}",
    "desktop": ".",
}
_SYSTEMS = {
    "iOS": r"iPhone|iPad|(?i:\bios\b)",
    "Android": "[Aa]ndroid|okhttp",
    "Windows": "Windows",
    "Macintosh": "Macintosh",
    "Chrome OS": "CrOS",
    "Linux": "Linux",
}
_BROWSERS = {
    "Edge": "Edg",
    "Opera": "OPR/",
    "Samsung Internet": "SamsungBrowser",
    "Firefox": "Firefox|FxiOS",
    "Chrome": "Chrome|CriOS",
    "Safari": "Safari",
}


def _first_match(patterns: dict[str, str]) -> Column:
    return F.coalesce(*(F.when(F.col("agent").rlike(pattern), name) for name, pattern in patterns.items()))


def unless_a_library(agent: Column) -> Column:
    """Return the agent, or null where it names only the HTTP library of an app or a server."""
    return F.when(~agent.rlike(_HTTP_LIBRARY), agent)


def _is_crawler(agent: Column) -> Column:
    crawlers = "|".join(f"(?:{entry['pattern']})" for entry in crawleruseragents.CRAWLER_USER_AGENTS_DATA)
    in_browser, in_app = (F.regexp_replace(agent, part, "") for part in (_HARMLESS_IN_A_BROWSER, _HARMLESS_IN_AN_APP))
    return F.when(agent.rlike(_BROWSER), in_browser).otherwise(in_app).rlike(crawlers)


def describe_agents(rows: DataFrame) -> DataFrame:
    """Replace `agent` by `crawler`, and fill in the `device`, `os` and `browser` that the log left out."""
    # The crawler list has over a thousand patterns, so it is matched once per distinct agent, not per row.
    agents = (
        rows.where(F.col("agent").isNotNull())
        .select("agent")
        .distinct()
        .select(
            "agent",
            _is_crawler(F.col("agent")).alias("crawler"),
            _first_match(_DEVICES).alias("agent_device"),
            _first_match(_SYSTEMS).alias("agent_os"),
            _first_match(_BROWSERS).alias("agent_browser"),
        )
    )
    filled = {name: F.coalesce(name, f"agent_{name}") for name in ("device", "os", "browser")}
    return (
        rows.join(agents, "agent", "left")
        .withColumns(filled | {"crawler": F.coalesce("crawler", F.lit(False))})
        .drop("agent", "agent_device", "agent_os", "agent_browser")
    )
