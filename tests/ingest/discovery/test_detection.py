import pytest

from intentcast.errors import UserError
from intentcast.ingest.discovery.detection import detect
from intentcast.sources.files import list_files

CLICKS = "1,2014-04-07T10:51:09.277Z,214536502,0\n"
BUYS = "1,2014-04-07T11:04:11.417Z,214821371,1046,1\n"
VIEWS = "user_id,time,event\nann,2025-03-01,view\n"


def detected(folder, files, log_format=None):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    return detect(str(folder), str(folder / "warehouse"), log_format)


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        (
            "Shop export\nEvent Time;Type;User ID;Cookie;URL;session_id\n2025-03-01;view;;c1;/a;s1\n",
            {"visitor": "Cookie", "user": "User ID", "time": "Event Time", "event": "Type", "page": "URL"},
        ),
        (
            "sid,user_id,when\ns1,,2025-03-01 10:00\ns2,,2025-03-01 10:00\ns3,ann,2025-03-01 10:00\n",
            {"visitor": "sid", "user": "user_id", "session": "sid", "time": "when"},
        ),
        (
            "session_id;user_id;eventdate\n1;NA;2025-03-01\n2;30;2025-03-01\n3;31;2025-03-01\n",
            {"visitor": "session_id", "user": "user_id", "session": "session_id", "time": "eventdate"},
        ),
        (
            "session_id_hash,event_type,product_action,at_ms,hashed_url\n"
            "s1,pageview,,1741942800000,aa\ns1,event,purchase,1741942801000,bb\n",
            {"visitor": "session_id_hash", "session": "session_id_hash", "time": "at_ms"}
            | {"event": ["product_action", "event_type"], "page": "hashed_url"},
        ),
        (
            'date,time,timestamp,data\n2025-03-01,10:00,2025-03-01 10:00,"{""$device_id"": 1, ""$user_id"": 2}"\n',
            {"visitor": "data.$device_id", "user": "data.$user_id", "time": "timestamp"},
        ),
        (
            "uid,ts,Product Name,price,qty\n1,1741942800,Hat,5,2\n",
            {"visitor": "uid", "time": "ts", "item_name": "Product Name"}
            | {"value": "price", "price": "price", "quantity": "qty"},
        ),
        ("uid,ts,event_id\n1,1741942800,3\n2,1741942801,3\n", {"visitor": "uid", "time": "ts"}),
        (
            '{"user": {"id": 1}, "ts": 1741942800, "page": {"url": "/a"}}\n',
            {"visitor": "user.id", "time": "ts", "page": "page.url"},
        ),
        (
            "1300000001,21,5,pv,1511544070\n1900000002,22,5,pv,1511544071\n"
            "1900000002,23,6,fav,1511544072\n1300000001,21,5,buy,1511544073\n",
            {"visitor": 0, "time": 4, "event": 3, "item": 1, "category": 2},
        ),
    ],
)
def test_a_tables_columns_are_guessed_from_names_or_values(tmp_path, text, columns):
    assert detected(tmp_path, {"a.txt": text})["logs"]["columns"] == columns


@pytest.mark.parametrize(
    ("text", "log_format"),
    [
        ('{"device_id": "a", "event_type": "b", "event_time": "2025-03-01", "$insert_id": "c"}', "amplitude"),
        ('{"device_id": "a", "event_type": "b", "event_time": "2025-03-01", "uuid": "c"}', "table"),
        ('{"event": "a", "properties": {"time": 1741942800, "distinct_id": "b"}}', "mixpanel"),
        ('event,properties\na,"{""time"": 1741942800, ""distinct_id"": ""b""}"', "mixpanel"),
        ("event,time,distinct_id\na,1741942800,b", "table"),
        ('{"uuid": "a", "event": "b", "timestamp": "2025", "distinct_id": "c", "properties": {"$lib": 1}}', "posthog"),
        ('{"type": "page", "anonymousId": "a", "receivedAt": "2025", "rudderId": "b"}', "rudderstack"),
        ('{"type": "page", "anonymousId": "a", "receivedAt": "2025"}', "segment"),
        ("Enable AccessLog for ELB: app/shop/1 at 2025-03-01T10:00:00.000Z", "alb"),
    ],
)
def test_a_trackers_export_is_told_from_a_sites_own_table(tmp_path, text, log_format):
    assert detected(tmp_path, {"a.txt": text + "\n"})["logs"]["format"] == log_format


@pytest.mark.parametrize(
    ("logs", "later"),
    [
        (["web-june.csv", "web-july.csv"], "web-august.csv"),
        (["june.csv", "july.csv"], "august.csv"),
        (["july-1.csv", "july-2.csv"], "august-1.csv"),
        (["juli.csv"], "august.csv"),
    ],
)
def test_the_paths_also_match_the_files_that_come_later(tmp_path, logs, later):
    orders = "user_id,time\nann,2025-03-01\n"
    found = detected(tmp_path, dict.fromkeys(logs, VIEWS) | {"june-orders.csv": orders})
    (tmp_path / later).write_text(VIEWS)
    (tmp_path / "may-orders.csv").write_text(orders)

    in_logs, in_orders = ({file.name for file in list_files(found[name]["path"])} for name in ("logs", "orders"))

    assert in_orders == {"june-orders.csv", "may-orders.csv"}
    assert in_logs - in_orders == {*logs, later}


def test_yoochoose_is_recognised_beside_an_empty_file_and_the_warehouse(tmp_path):
    files = {"clicks.dat": CLICKS, "buys.dat": BUYS, "new.dat": "", "warehouse/a.csv": VIEWS}

    assert detected(tmp_path, files) == {"logs": {"path": str(tmp_path), "format": "yoochoose"}}


def test_orders_and_customers_among_the_logs_are_set_apart(tmp_path):
    found = detected(
        tmp_path,
        {
            "web-2025-03-01.csv": VIEWS,
            "web-purchases.csv": VIEWS.replace("view", "purchase"),
            "orders.csv": "Customer ID,Order Date,Total\nann,14/03/2025,5\n",
            "customers.csv": "user_id,type\nann,trade\n",
        },
    )

    assert {name: table["path"].removeprefix(f"{tmp_path}/") for name, table in found.items()} == {
        "logs": "web-*.csv",
        "orders": "orders*.csv",
        "customers": "customers*.csv",
    }
    assert found["orders"]["columns"] == {"visitor": "Customer ID", "time": "Order Date", "value": "Total"}
    assert found["orders"]["date_order"] == "dmy"


@pytest.mark.parametrize(
    ("name", "lines", "columns", "line_items"),
    [
        (
            "orders_export_1.csv",
            [
                "Name,Email,Financial Status,Currency,Total,Created at,Lineitem quantity,Lineitem price,"
                "Refunded Amount,Device ID,Id",
                "#1,ann@example.com,paid,USD,40,2025-03-01,1,10,0,3,61",
                "#1,ann@example.com,,,,2025-03-01,1,30,,,",
            ],
            {"user": "Email", "time": "Created at", "order_id": "Name", "value": "Total"}
            | {"status": "Financial Status", "currency": "Currency", "refunded": "Refunded Amount"}
            | {"price": "Lineitem price", "quantity": "Lineitem quantity"},
            False,
        ),
        (
            "customer_orders.csv",
            ["order_id,date,status,customer_id,email,order_total", *["7,2025-03-01,paid,1,a@example.com,30"] * 2],
            {"user": "customer_id", "time": "date", "order_id": "order_id", "value": "order_total", "status": "status"},
            False,
        ),
        (
            "lines.csv",
            ["InvoiceNo,Quantity,InvoiceDate,UnitPrice,CustomerID", "7,6,2025-03-01,2.55,1"],
            {"user": "CustomerID", "time": "InvoiceDate", "order_id": "InvoiceNo", "value": "UnitPrice"}
            | {"quantity": "Quantity"},
            True,
        ),
        (
            "orders.csv",
            ["order_id,time,user_id,qty,amount", "7,2025-03-01,1,2,10", "7,2025-03-01,1,1,30"],
            {"user": "user_id", "time": "time", "order_id": "order_id", "value": "amount"},
            True,
        ),
    ],
    ids=["Shopify", "total on each line", "unit prices", "amounts of lines"],
)
def test_the_columns_of_orders_are_guessed_and_whether_their_lines_add_up(tmp_path, name, lines, columns, line_items):
    files = {"web.csv": VIEWS.replace("user_id", "visitor"), name: "\n".join(lines) + "\n"}

    orders = detected(tmp_path, files)["orders"]

    assert (orders["columns"], orders.get("line_items", False)) == (columns, line_items)


@pytest.mark.parametrize(
    ("name", "text", "tables"),
    [
        ("orders.csv", "user_id,time\nann,2025-03-01\n", ["orders"]),
        ("march.csv", "user_id,time,order_id\nann,2025-03-01,7\n", ["orders"]),
        ("march.csv", "user_id,time,order_id\nann,2025-03-01,7\nann,2025-03-02,\n", ["logs"]),
        ("march.csv", "user_id,time,order_id,url\nann,2025-03-01,7,/thanks\n", ["logs"]),
    ],
    ids=["named so", "order ids", "other rows too", "pages"],
)
def test_a_folder_of_nothing_but_orders_has_no_logs(tmp_path, name, text, tables):
    found = detected(tmp_path, {name: text})

    assert {table: found[table]["path"] for table in found} == dict.fromkeys(tables, str(tmp_path))


@pytest.mark.parametrize(
    ("files", "log_format", "message"),
    [
        ({"a.csv": VIEWS, "b.dat": CLICKS}, None, "b.dat is yoochoose, a.csv is table"),
        ({"a.csv": VIEWS, "notes.txt": "Ask Ann\n"}, None, "notes.txt does not look like"),
        ({"a.csv": "colour,time\nred,2025-03-01\n"}, None, "looks like the visitor. It has: colour, time"),
        ({"a.csv": "date,time,user\n2025-03-01,10:00:00,ann\n"}, None, '"time" holds times of day'),
        ({"a.csv": "2025-03-01,10:00:00,ann,/\n"}, None, '"1" holds times of day'),
        ({"a.csv": "192.0.2.1,2025-03-01 10:00:00,/\n"}, None, '"0", but it holds IP addresses'),
        ({"a.csv": "cookie,time\n2025-03-01,2025-03-01\n"}, None, '"cookie", but it holds dates'),
        ({"a.json": '{"session": 0, "events": [{"ts": 1741942800}]}\n'}, None, '(?s)list in "events".*Flatten'),
        ({"a.csv": ""}, None, "is empty"),
        ({"a.csv": VIEWS}, "csv", "Choose from: ga4"),
    ],
)
def test_what_cannot_be_told_is_refused_with_the_cause(tmp_path, files, log_format, message):
    with pytest.raises(UserError, match=message):
        detected(tmp_path, files, log_format)
