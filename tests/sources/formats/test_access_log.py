import json
import os
import shutil
import socket
import subprocess
import time

import pytest

from intentcast.config.sources import Logs
from intentcast.errors import UserError
from intentcast.sources.files import list_files
from intentcast.sources.formats.access_log import FORMAT
from tests.sources.formats.trackers import only, raw_rows, read, write

NGINX = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
NGINX_SETTINGS = """
daemon off; master_process off; pid nginx.pid; events {}
http {
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    log_format cookie '$host:$server_port $remote_addr - $remote_user [$time_iso8601] "$request" $status '
                      '$body_bytes_sent "$http_referer" "$http_user_agent" "uid=$cookie_uid" $request_time';
    server {
        listen 127.0.0.1:%d;
        access_log logs/combined.log combined;
        access_log logs/cookie.log cookie;
        location / { return 200; }
        location /cart { return 303 /basket; }
        location /gone { return 404; }
    }
}
"""


def line(request="GET / HTTP/1.1", status=200, client="192.0.2.1 - -", agent="Firefox", rest="", at="00:00", on="-"):
    return f'{client} [01/Mar/2025:11:{at} +0100] "{request}" {status} 512 "{on}" "{agent}"{rest}'


def test_only_pages_and_actions_are_events_and_the_rest_keep_their_time(spark, tmp_path):
    expected = {
        ("GET /Hat?to=a@example.com HTTP/2.0", 200): (None, "page_view", "/hat"),
        ("GET /hat.php;jsessionid=A1 HTTP/1.1", 304): (None, "page_view", "/hat.php"),
        ("GET //a/100% b HTTP/1.1", 200): (None, "page_view", "//a/100% b"),
        (r"GET /\"caf\xc3\xa9\\ HTTP/1.1", 200): (None, "page_view", "/%22caf%c3%a9%5c"),
        ("GET http://192.0.2.1/hat HTTP/1.1", 200): (None, "page_view", "/hat"),
        ("POST /cart/12/add.js HTTP/1.1", 200): (None, "POST /cart/*/add.js", "/cart/12/add.js"),
        ("POST /order HTTP/1.1", 303): (None, "POST /order", "/order"),
        ("GET /paid HTTP/1.1", 302): (None, "REDIRECT /paid", "/paid"),
        ("POST /order HTTP/1.1", 308): ("redirect", None, "/order"),
        ("GET /old HTTP/1.1", 301): ("redirect", None, "/old"),
        ("POST /order HTTP/1.1", 500): ("failed_request", None, "/order"),
        ("CONNECT 192.0.2.1:443 HTTP/1.1", 405): ("failed_request", None, None),
        ("-", 408): ("failed_request", None, None),
        ("GET /app.JS?v=2 HTTP/1.1", 200): ("asset", "page_view", "/app.js"),
        ("GET /api/stock HTTP/1.1", 200): ("not_a_page", None, "/api/stock"),
        ("HEAD / HTTP/1.1", 200): ("not_a_page", None, "/"),
    }
    write(tmp_path / "access.log.2.gz", *(line(*request) for request in expected))

    rows = read(spark, "access_log", tmp_path)

    assert only(rows, "reason", "event", "page") == list(expected.values())
    assert {row.time for row in rows} == {"2025-03-01 10:00:00"}
    assert [row.tie_break for row in rows] == sorted({row.tie_break for row in rows})
    assert "192.0.2" not in str(rows)


def test_a_visitor_is_the_cookie_or_else_the_address_and_agent(spark, tmp_path):
    same = [
        line(),
        line(client="shop.example.com:443 192.0.2.1 - -"),
        line(client="192.0.2.1 - ann lee"),
        line(client="192.0.2.1, 198.51.100.7 - -"),
        line(rest=' "198.51.100.7" 0.004 "s.id=-" "xs.id=no; sxid=no"'),
        line("GET /?a; s.id=no HTTP/1.1", rest=' "s.id="'),
    ]
    others = [line(client="2001:db8::1 - -"), line(agent=r"\"Fire\" fox\\"), line(agent=r"\x22" * 50_000)]
    cookies = [line(rest=' "a=1; s.id=007; b=2"'), line(rest=" s.id=007"), line(rest=r' "s.id=\"007\""')]
    broken = [line()[:-4], line(rest=' "s.id=00'), line().replace("01/Mar", "30/Feb")]
    write(tmp_path / "access.log", *same, *others, *cookies, *broken)

    rows = read(spark, "access_log", tmp_path, cookie="s.id")

    visitors = [row.visitor_id for row in rows]
    assert [row.reason for row in rows] == [None] * 12 + ["unreadable", "unreadable", "bad_time"]
    assert len(set(visitors[:6])) == 1
    assert len(set(visitors[5:9])) == 4
    assert visitors[9:14] == ["007", "007", "007", None, None]
    assert not any(address in str(rows) for address in ("192.0.2", "198.51", "2001:db8"))


def test_the_client_is_found_behind_a_load_balancer_and_after_a_containers_prefix(spark, tmp_path):
    def ways(address):
        direct = line(client=f"{address} - -")
        prefixes = ["2025-03-01T10:00:00.123Z stdout F", "web-1  |", "Mar  1 10:00:00 web nginx[7]:", "[pod/web/nginx]"]
        return [
            direct,
            line(client="10.0.1.5 - -", rest=f' "{address}"'),
            line(client="::1 - -", rest=f' "10.0.0.9:8080" 0.004 "{address}, 10.0.1.4"'),
            line(client="172.20.0.1 - -", rest=f" xff={address}"),
            *(f"{prefix} {direct}" for prefix in prefixes),
            json.dumps({"log": f"{direct}\n", "stream": "stdout"}),
        ]

    through_a_cdn = line(client="203.0.113.9 - -", rest=' "198.51.100.1"')
    write(tmp_path / "access.log", *ways("198.51.100.1"), *ways("2001:db8::2"), through_a_cdn)

    guessed, told = (read(spark, "access_log", tmp_path, hash_key="k", behind_proxy=one) for one in (None, True))

    ann, bob, cdn = dict.fromkeys(row.visitor_id for row in guessed)
    assert [row.visitor_id for row in guessed] == [*[ann] * 9, *[bob] * 9, cdn]
    assert told[-1].visitor_id == ann
    assert not any(address in str(guessed) for address in ("198.51", "2001:db8", "10.0.1"))
    assert all(FORMAT.recognises(write(tmp_path / "one.log", text)) for text in ways("198.51.100.1"))


def test_a_log_that_names_only_the_load_balancer_is_noticed(spark, tmp_path):
    def warnings(text):
        return FORMAT.warnings(spark, [write(tmp_path / "a.log", text)], Logs(path="logs", format="access_log"))

    assert "$http_x_forwarded_for" in warnings(line(client="10.0.1.5 - -", rest=' "-"'))[0]
    assert not warnings(line(client="10.0.1.5 - -", rest=' "198.51.100.1"'))
    assert not warnings(line())


def test_prefetches_are_no_page_views_and_clicks_within_a_next_js_site_are(spark, tmp_path):
    def get(target, at, on="/", **more):
        return line(f"GET {target} HTTP/1.1", at=at, on=f"https://example.com{on}", **more)

    expected = {
        line(): None,
        get("/boots?_rsc=p1", "00:01"): "prefetch",
        get("/cart?_rsc=p1", "00:01"): "prefetch",
        get("/cart?_rsc=c1", "00:01", agent="Safari"): None,
        get("/terms?_rsc=p1", "00:20"): "prefetch",
        get("/boots?size=9&_rsc=c1", "00:30"): None,
        get("/socks?_rsc=p2", "00:30", on="/boots"): "prefetch",
        get("/laces?_rsc=p2", "00:31", on="/boots"): "prefetch",
        get("/cart?_rsc=c2", "00:50", on="/boots"): None,
    }
    announced = {line(rest=' "prefetch;prerender"'): "prefetch", line(rest=' "prefetch=-"'): None}
    write(tmp_path / "a.log", *expected)
    write(tmp_path / "b.log", *announced)

    rows = read(spark, "access_log", tmp_path)

    assert [row.reason for row in rows] == [*expected.values(), *announced.values()]
    assert rows[0].visitor_id == rows[-1].visitor_id


def test_a_server_that_posts_with_a_visitors_cookie_loses_its_agent_and_a_scraper_does_not(spark, tmp_path):
    requests = [("POST /paid HTTP/1.1", " uid=ann"), ("POST /paid HTTP/1.1", ""), ("GET / HTTP/1.1", " uid=bob")]
    write(tmp_path / "access.log", *(line(request, agent="curl/8", rest=rest) for request, rest in requests))

    assert [row.agent for row in read(spark, "access_log", tmp_path, cookie="uid")] == [None, "curl/8", "curl/8"]


def test_a_bare_cookie_is_found_by_its_position(spark, tmp_path):
    write(tmp_path / "access.log", line(rest=' "a, b" "007" 0.1'), line(rest=" - 7"), line(rest=' - "-"'), line())

    first, second, *hashed = [row.visitor_id for row in read(spark, "access_log", tmp_path, cookie=1)]

    assert (first, second, len(hashed[0])) == ("007", "7", 32)
    assert hashed[0] == hashed[1]


def test_the_hash_depends_on_the_key_and_no_key_is_a_new_one(spark, tmp_path):
    write(tmp_path / "access.log", line())

    one, again, other, unkeyed, unkeyed_again = (
        raw_rows(spark, "access_log", tmp_path, hash_key=key).select("visitor_id").collect()[0]
        for key in ("one", "one", "other", None, None)
    )

    assert one == again
    assert len({one, other, unkeyed, unkeyed_again}) == 4


def test_a_log_is_the_same_file_after_rotation_and_another_servers_is_not(tmp_path):
    def identity(name, *lines):
        write(tmp_path / name, *lines)
        return FORMAT.identify(next(file for file in list_files(str(tmp_path)) if file.name == name))

    first, second = line(), line("GET /hat HTTP/1.1")
    live = identity("access.log", first)

    for rotated in ("access.log.1", "access.log.2.gz", "access.log-20250301.gz", "access-2025-03-01.log"):
        assert identity(rotated, first, second) == live
    assert identity("access.log", second) != live
    assert identity("web2/access.log", first) != live
    assert identity("access.log") != identity("access.log.1")


@pytest.mark.parametrize("text", ["2025/03/01 10:00:00 [error] 7#7: no file", line().partition(' "-"')[0]])
def test_an_error_log_or_the_common_format_is_refused_by_name(spark, tmp_path, text):
    write(tmp_path / "other.log", text)
    with pytest.raises(UserError, match=r"(?s)other\.log is not an access log.*narrow path") as refusal:
        read(spark, "access_log", tmp_path)
    assert "192.0.2" not in str(refusal.value)


@pytest.fixture
def nginx(tmp_path):
    """Sends a request's head to a running nginx, which logs to `logs/` before it hangs up."""
    if not NGINX and "CI" not in os.environ:
        pytest.skip("nginx is not installed")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (tmp_path / "logs").mkdir()
    (tmp_path / "nginx.conf").write_text(NGINX_SETTINGS % port)

    def send(*head):
        with socket.create_connection(("127.0.0.1", port), timeout=10) as connection:
            connection.sendall("\r\n".join([*head, "", ""]).encode())
            connection.makefile("rb").read()

    with subprocess.Popen([NGINX or "nginx", "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]) as server:
        try:
            # It writes this file once it listens.
            while not (tmp_path / "nginx.pid").exists():
                assert server.poll() is None
                time.sleep(0.02)
            yield send
        finally:
            server.terminate()


def test_lines_that_nginx_wrote_are_read(spark, tmp_path, nginx):
    ann = ("Host: shop.example.com", 'User-Agent: Fire"fox\\ é', "Cookie: theme=dark; uid=ann")
    nginx('GET /Café?q="hat" HTTP/1.0', *ann, 'Referer: https://example.com/"')
    nginx("GET /logo.png HTTP/1.0", *ann)
    nginx("POST /cart/add HTTP/1.0", *ann)
    nginx("GET /gone HTTP/1.0", *ann)
    nginx("GET / HTTP/1.0")
    nginx("not a request")

    rows = read(spark, "access_log", tmp_path / "logs", cookie="uid")

    assert only(rows, "reason", "event", "page") == 2 * [
        (None, "page_view", "/caf%c3%a9"),
        ("asset", "page_view", "/logo.png"),
        (None, "POST /cart/add", "/cart/add"),
        ("failed_request", None, "/gone"),
        (None, "page_view", "/"),
        ("failed_request", None, None),
    ]
    combined, with_cookie = rows[:6], rows[6:]
    assert only(combined, "time") == only(with_cookie, "time")
    assert combined[0].visitor_id == combined[2].visitor_id != combined[4].visitor_id
    assert [row.visitor_id for row in with_cookie[:5]] == ["ann"] * 4 + [combined[4].visitor_id]
    assert "127.0.0.1" not in str(rows)
