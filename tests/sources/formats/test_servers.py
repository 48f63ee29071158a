"""The access logs of CloudFront, IIS, the Application Load Balancer and Caddy."""

import json

import pytest

from intentcast.errors import UserError
from intentcast.sources.formats import FORMATS
from tests.sources.formats.trackers import only, raw_rows, read, write

AGENT = "Mozilla/5.0 (X11; Linux)"
REQUESTS = {
    ("192.0.2.1", "GET", "/Caf%C3%A9?utm_medium=email&to=a@example.com", 200): (None, "/caf%c3%a9", "email"),
    ("192.0.2.1", "GET", "/hat?gclid=1", 304): (None, "/hat", "cpc"),
    ("192.0.2.1", "GET", "/site.css", 200): ("asset", "/site.css", None),
    ("2001:db8::2", "POST", "/cart", 303): (None, "/cart", None),
    ("2001:db8::2", "GET", "/gone", 404): ("failed_request", "/gone", None),
}
FIELDS = "date time c-ip cs-method cs-uri-stem cs-uri-query sc-status cs(User-Agent)"


def w3c(address, method, target, status, agent):
    stem, _, query = target.partition("?")
    return ["2025-03-01", "10:00:00", address, method, stem, query or "-", str(status), agent]


def cloudfront(address, method, target, status, *more):
    agent = AGENT.replace(" ", "%2520")
    return "\t".join([*w3c(address, method, target.replace("%", "%25"), status, agent), *more])


def iis(address, method, target, status, *more):
    return " ".join([*w3c(address, method, target, status, AGENT.replace(" ", "+")), *more])


def alb(address, method, target, status):
    return (
        f"h2 2025-03-01T10:00:00.000000Z app/shop/1 {address}:2817 10.0.0.1:80 0.000 0.001 -1 {status} - 34 366 "
        f'"{method} https://shop.example:443{target} HTTP/2.0" "{AGENT}" TLS_AES_128 TLSv1.3 arn:aws:x "Root=1" "-" 0'
    )


def caddy(address, method, target, status, headers=None):
    request = {"remote_ip": address, "method": method, "uri": target, "headers": {"User-Agent": [AGENT]}}
    request["headers"] |= {name: [value] for name, value in (headers or {}).items()}
    entry = {"ts": 1740823200.0, "logger": "http.log.access.log0", "msg": "handled request", "request": request}
    return json.dumps(entry | {"status": status if headers else str(status)})


SERVERS = {
    "cloudfront": (["#Version: 1.0", f"#Fields: {FIELDS}"], cloudfront),
    "iis": (["#Software: Microsoft Internet Information Services 10.0", f"#Fields: {FIELDS}"], iis),
    "alb": ([], alb),
    "caddy": ([], caddy),
}


def test_every_server_gives_the_same_events_and_visitors_and_no_address(spark, tmp_path):
    visitors = set()
    for name, (header, line) in SERVERS.items():
        lines = [line(*request) for request in REQUESTS]
        file = write(tmp_path / name / "a.log.gz", *header, *lines, lines[0][:60])
        assert next(found for found, one in FORMATS.items() if one.recognises(file)) == name

        *rows, cut = read(spark, name, tmp_path / name, hash_key="k", timezone="Asia/Tokyo")

        assert only(rows, "reason", "page", "channel") == list(REQUESTS.values()), name
        assert set(only(rows, "time", "agent")) == {("2025-03-01 10:00:00", AGENT)}
        assert (cut.reason, cut.visitor_id) == ("unreadable", None)
        assert not any(private in str([*rows, cut]) for private in ("192.0.2", "2001:db8", "example.com"))
        visitors |= {row.visitor_id for row in rows}
    assert len(visitors) == 2


def test_a_w3c_log_may_change_its_fields_and_have_cookies_proxies_and_prefetches(spark, tmp_path):
    write(
        tmp_path / "u_ex250301.log",
        f"#Fields: {FIELDS}\r",
        iis("192.0.2.1", "GET", "/", 200) + "\r",
        "\ufeff#Date: 2025-03-01 10:00:00",
        f"#Fields: {FIELDS} cs(Cookie) X-Forwarded-For Sec-Purpose",
        iis("10.0.0.4", "GET", "/", 200, "-", "192.0.2.1:5000,+10.0.0.3", "-"),
        iis("10.0.0.4", "GET", "/", 200, "xuid=no;+uid=ann", "-", "prefetch;prerender"),
        iis("192.0.2.1", "GET", "/", 200),
    )

    rows = read(spark, "iis", tmp_path, cookie="uid")

    direct = rows[0].visitor_id
    assert only(rows, "reason", "visitor_id") == [
        (None, direct),
        (None, direct),
        ("prefetch", "ann"),
        ("unreadable", None),
    ]


def test_caddys_headers_give_the_client_the_cookie_and_prefetches_and_its_messages_are_no_requests(spark, tmp_path):
    write(
        tmp_path / "access.log",
        {"level": "info", "ts": 1740823200.0, "msg": "serving initial configuration"},
        caddy("192.0.2.1", "GET", "/", 200),
        {"log": caddy("10.0.0.4", "GET", "/?_rsc=1", 200, {"X-Forwarded-For": "192.0.2.1, 10.0.0.3"}) + "\n"},
        caddy("192.0.2.1", "GET", "/a?_rsc=1", 200, {"Cookie": 'a=1; uid="ann"', "Next-Router-Prefetch": "1"}),
        caddy("192.0.2.1", "GET", "/b", 200, {"Cookie": "uid=bob", "Sec-Purpose": "prefetch"}),
    )

    message, *rows = read(spark, "caddy", tmp_path, cookie="uid")

    direct = rows[0].visitor_id
    assert message.reason == "not_a_page"
    assert only(rows, "reason", "visitor_id") == [
        (None, direct),
        (None, direct),
        ("prefetch", "ann"),
        ("prefetch", "bob"),
    ]


def test_caddys_log_is_the_same_file_after_it_rolls(tmp_path):
    first, identify = caddy("192.0.2.1", "GET", "/", 200), FORMATS["caddy"].identify
    live = identify(write(tmp_path / "access.log", first))

    assert identify(write(tmp_path / "access-2025-03-02T00-00-00.000.log.gz", first, first)) == live
    assert identify(write(tmp_path / "access.log", first.replace("1740823200", "1740909600"))) != live


@pytest.mark.parametrize(
    ("name", "line", "settings", "message"),
    [
        ("iis", "#Fields: date time c-ip cs-method cs-uri-stem sc-status", {}, r"#Fields line has .*cs\(User-Agent\)"),
        ("alb", alb("192.0.2.1", "GET", "/", 200), {"cookie": "uid"}, "neither cookies nor X-Forwarded-For"),
        ("caddy", caddy("192.0.2.1", "GET", "/", 200), {"cookie": 0}, "give the cookie's name"),
    ],
)
def test_what_a_log_cannot_give_is_refused(spark, tmp_path, name, line, settings, message):
    write(tmp_path / "a.log", line)

    with pytest.raises(UserError, match=message):
        raw_rows(spark, name, tmp_path, **settings)
