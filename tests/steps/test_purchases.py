"""Purchases through whole nights: what sessions, segments and lift make of them."""

import pandas as pd
import pytest

from intentcast.config.load import load_site
from intentcast.features.popularity import shop_state
from intentcast.steps.export import export
from intentcast.steps.monitor import monitor
from intentcast.storage.warehouse import Warehouse
from tests.rows import day
from tests.shop import MANY_ROWS, Shop, read_table
from tests.steps.orders import deliver, with_orders


def test_repeats_and_refunds_make_no_buyers_and_lift_counts_from_the_first_export(shop):
    with_orders(shop).set(
        segments={"control_percent": 0, "all": {"seen_within_days": 1}, "typo": {"events": ["veiw"]}},
        export={"segments": ["all", "recent_buyers"], "to": ["csv"]},
    )
    visits = ["reloads,10:00", "refunded,10:00,view,/,u1", "twice,10:00,view,/,u2", "lines,10:00", "signs up,10:00"]
    paid = ["u1,A,80,paid", "u2,B,70,paid", "absent,C,60,paid", "failed,D,9,failed"]
    deliver(shop, "03-01", *visits, "reloads,10:05,purchase,/,,R,500", "early,10:00", orders=paid)
    record = shop.night("03-01")
    recent = {row[1:] for row in shop.table("segments", "segment", "visitor_id", "person_id") if "recent" in row[0]}
    assert recent == {*((name, name) for name in ("reloads", "refunded", "twice")), (None, "user:absent")}
    assert len(shop.table("visitor_scores")) == 6
    assert 'No event of the last 28 days is called "veiw". Check events under [segments.typo].' in record.warnings
    assert "typo is empty. Nobody meets events under [segments.typo]." in record.warnings

    deliver(shop, "03-02", *visits, "stranger,10:00,purchase,/,,E,1")
    shop.night("03-02")
    with shop.run() as run:
        export(run)
    assert "absent" in (shop.warehouse / "exports/2025-03-02/csv/recent_buyers.csv").read_text()

    lines = ["lines,09:00:00,purchase,/,,L,10", "lines,09:00:01,purchase,/,,L,30", "signs up,09:00,view,/,u3"]
    later = ["u1,A-R,-80,refunded", "u2,B,70,shipped", "u3,S,15,paid", "u3,S,-5,refunded"]
    deliver(shop, "03-03", *lines, "reloads,09:00,purchase,/,,R,500", "early,09:00,purchase,/,,F,3", orders=later)
    shop.night("03-03")

    with shop.run() as run:
        lifts = monitor(run).findings["purchase"].lifts
    assert lifts["all"].target[:3] == (6, 2, 50)
    assert set(lifts) == {"all", "recent_buyers", "all campaigns", "all segments"}
    assert shop.table("purchases", "order_id", "value", on="03-03") == [("F", 3), ("L", 40), ("S", 15)]
    assert shop.table("refunds", "user_id", "value") == [("u1", 80), ("u3", 5)]
    assert ("reloads", False) in shop.table("sessions", "visitor_id", "purchased", on="03-03")


def test_a_first_copy_that_arrives_late_gives_the_tables_of_a_rebuild(shop, tmp_path):
    at_once = with_orders(Shop(tmp_path / "at once"))
    for site in (with_orders(shop), at_once):
        deliver(site, "03-01", "bob,10:00,purchase,/,,B,10,EUR", "bob,11:00,purchase", "cy,11:00,purchase")
        deliver(site, "03-09", "ann,10:00,purchase,/,,A,20,EUR", orders=["u,A,-5,"])
    record = shop.sessionize()
    assert record.warnings[0].startswith("Most purchases of 2025-03-01 have no value")
    assert shop.table("sessions", "purchased", on="03-09") == [(True,)]

    for site in (shop, at_once):
        deliver(site, "03-02", "ann,10:00,purchase,/,,A,20,EUR", "dan,10:00,purchase,/,,D,1000,JPY")
        record = site.sessionize()
    assert shop.built() == at_once.built()
    assert shop.table("sessions", "purchased", on="03-09") == [(False,)]
    assert set(shop.table("purchases", "value")) == {(None,)}
    assert "Set currency and rates under [revenue]" in record.warnings[0]
    assert shop_state(load_site(shop.config), Warehouse(shop.warehouse), [day("03-09")]).rates == {}

    shop.set(revenue={"currency": "EUR", "rates": {"JPY": 0.006}})
    shop.sessionize()
    assert shop.table("purchases", "order_id", "value", "currency", on="03-02") == [("A", 20, "EUR"), ("D", 6, "EUR")]
    assert shop.table("refunds", "visitor_id", "value", "day") == [("ann", 5, "2025-03-09")]


def test_a_wholesalers_invoice_lines_give_the_purchases_and_net_revenue_that_pandas_does(shop, real_logs):
    path = real_logs / "online-retail/lines.parquet"
    columns = {"user": "CustomerID", "time": "InvoiceDate", "order_id": "InvoiceNo"}
    columns |= {"value": "UnitPrice", "quantity": "Quantity"}
    shop.set(orders={"path": str(path), "line_items": True, "columns": columns}, spark={"properties": MANY_ROWS})
    shop.deliver("03-01", ann=["10:00"])

    shop.sessionize()

    lines = pd.read_parquet(path).dropna(subset="CustomerID")
    invoices = (lines.Quantity * lines.UnitPrice).groupby([lines.CustomerID, lines.InvoiceNo]).sum()
    purchases, refunds = (
        pd.DataFrame(read_table(shop.warehouse, name)).set_index(["user_id", "order_id"]).value
        for name in ("purchases", "refunds")
    )
    print(f"{len(purchases):,} purchases and {len(refunds):,} refunds, net {purchases.sum() - refunds.sum():,.2f}")
    assert purchases.index.is_unique
    assert purchases.to_dict() == pytest.approx(invoices[invoices >= 0].to_dict())
    assert refunds.to_dict() == pytest.approx((-invoices[invoices < 0]).to_dict())
    assert purchases.sum() - refunds.sum() == pytest.approx(invoices.sum())
