from dataclasses import replace
from datetime import date

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from intentcast.config.sources import Logs
from intentcast.errors import UserError
from intentcast.sources.files import list_files
from intentcast.sources.formats import ga4
from intentcast.synthetic.files import write_shop
from intentcast.synthetic.shop import Shop
from intentcast.synthetic.visits import CHECKOUT, visits

SHOP = Shop(date(2025, 3, 1), days=14, events=100_000)
SMALL = Shop(date(2025, 3, 1), days=1, events=1_000)


@pytest.fixture(scope="module")
def folder(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    write_shop(spark, SHOP, folder)
    return folder


@pytest.fixture(scope="module")
def rows(spark, folder):
    logs = Logs(path=str(folder / "logs"), format="ga4")
    rows = ga4.read(spark, list_files(logs.path), logs).toArrow().to_pandas()
    return rows.assign(page=rows.page.str.removeprefix("https://shop.example.com"), day=rows.time.dt.date)


@pytest.fixture(scope="module")
def events(rows):
    """People's events in order, with `pause` in seconds and a `session` number."""
    people = rows[rows.groupby("visitor_id").time.transform("size") < 2_000]
    events = people.drop_duplicates(["visitor_id", "time", "event"]).sort_values(["visitor_id", "time"])
    pause = events.groupby("visitor_id").time.diff().dt.total_seconds()
    return events.assign(pause=pause, session=(~(pause <= 1_800)).cumsum())


def test_each_day_has_a_file_and_as_much_traffic_as_any_other(rows, events):
    assert set(zip(rows.file, rows.day, strict=True)) == {
        (f"events_202503{day:02}.parquet", date(2025, 3, day)) for day in range(1, 15)
    }
    assert len(rows) == pytest.approx(SHOP.events, rel=0.05)
    assert list(events.groupby("day").size()) == pytest.approx([SHOP.events / 14] * 14, rel=0.12)


def test_purchases_are_rare_and_come_from_new_and_returning_visitors(events):
    sessions = events.groupby("event").session.nunique()
    first_day = events.groupby("visitor_id").day.transform("first")
    returned = (events.day > first_day)[events.event == "purchase"]

    assert 0.015 < sessions["purchase"] / sessions["page_view"] < 0.025
    assert sessions["add_to_cart"] > 2 * sessions["begin_checkout"] > 4 * sessions["purchase"]
    assert 0.25 < returned.mean() < 0.6


def test_a_purchase_follows_its_receipt_page_by_a_millisecond(events):
    bought = events.event == "purchase"

    assert set(zip(events.shift().page[bought], events.pause[bought], strict=True)) == {("/receipt", 0.001)}
    assert events.order_id[bought].is_unique
    assert (events.value[bought] > 0).all()


def test_a_purchase_costs_what_was_put_in_the_cart_and_a_product_has_one_name_and_price(events):
    known = events.dropna(subset="visitor_id")
    steps = known[known.event.isin(["add_to_cart", "begin_checkout", "purchase"])]
    product = ["visitor_id", "item", "items_value"]
    bought, before = steps.event == "purchase", steps[product].shift
    products = known.dropna(subset="item")[["item", "item_name", "price", "currency"]].drop_duplicates()

    # The first minutes of the logs may have the end of a checkout without its start.
    whole = bought & (steps.time > steps.time.min() + pd.Timedelta(hours=1))
    assert steps[product][whole].equals(before(1)[whole])
    assert steps[product][whole].equals(before(2)[whole])
    assert steps.value[bought].equals(steps.items_value[bought])
    assert len(products.dropna()) == len(products) == products.item_name.nunique() == 48


def test_people_differ_in_how_much_they_buy_at_once(events):
    carts = events[events.event == "add_to_cart"]
    quantities = (carts.items_value / carts.price).groupby(carts.visitor_id)
    first, second = (quantities.nth(n).set_axis(carts.visitor_id[quantities.nth(n).index]) for n in (0, 1))

    assert first[second.index].corr(second) > 0.2


def test_the_purchase_rate_changes_from_a_day_and_nothing_else_does(spark):
    shop, columns = replace(SHOP, events=1_000_000), ["person", "visit", "start", "pages", "cart_page"]
    shops = (replace(shop, purchase_factor=factor, factor_from=date(2025, 3, 8)) for factor in (1, 2, 0.5))
    usual, doubled, halved = (visits(spark, one).where("start >= 0").toArrow().to_pandas() for one in shops)
    later = usual.start >= 7 * 86_400

    for changed, factor in ((doubled, 2), (halved, 0.5)):
        assert changed[columns].equals(usual[columns])
        assert changed[~later].equals(usual[~later])
        purchases = [(one.checkout[later] == len(CHECKOUT)).sum() for one in (changed, usual)]
        assert purchases[0] / purchases[1] == pytest.approx(factor, rel=0.07)
    with pytest.raises(UserError, match="from 0 to 3"):
        replace(shop, purchase_factor=4)


def test_regulars_bring_their_share_of_the_traffic_and_each_returns_at_their_own_pace(spark):
    found = visits(spark, replace(SHOP, days=56, regulars_share=0.5)).where("start >= 0").toArrow().to_pandas()
    regulars = found[found.regular]
    by_month = pd.crosstab(regulars.person, regulars.start // (28 * 86_400))
    stayed = by_month[(by_month > 0).all(axis=1)]

    assert (regulars.pages + regulars.checkout).sum() / (found.pages + found.checkout).sum() == pytest.approx(
        0.5, abs=0.07
    )
    assert stayed[0].corr(stayed[1]) > 0.5


def test_pace_and_order_foretell_a_purchase_where_counts_are_equal(events):
    views = events[events.event == "page_view"]
    views = views.assign(since=views.groupby("session").time.diff(), product=views.page.str.count("/") == 2)
    first, second, third = (views.groupby("session").nth(n).set_index("session") for n in range(3))
    bought = third.index.isin(events.session[events.event == "purchase"])

    seconds = (third.since + second.since[third.index]).dt.total_seconds()
    narrows = third["product"].astype(int) - first["product"][third.index]

    assert 0.75 < roc_auc_score(bought, seconds) < 0.93
    assert roc_auc_score(bought, narrows) > 0.55


def test_logins_join_devices_and_match_the_customer_table(events, folder):
    customers = pd.read_csv(folder / "customers.csv", index_col="user_id")
    logins = events.dropna(subset="user_id")
    known = customers.loc[logins.user_id]

    assert (logins.groupby("user_id").visitor_id.nunique() == 2).any()
    assert (known.valid_from.to_numpy() <= logins.day.astype(str).to_numpy()).all()
    assert list(known.consent) == list(logins.consent)
    assert set(customers.consent) == {True, False}
    assert customers.email.str.endswith("@example.com").all()
    assert customers.phone.str.fullmatch(r"\+1 \d{3} 555 01\d\d").all()


def test_a_few_rows_are_there_to_be_rejected(rows):
    assert 0 < rows.visitor_id.isna().mean() < 0.01
    assert 0 < rows.duplicated(["visitor_id", "time", "event"]).mean() < 0.01
    assert (rows.groupby(["visitor_id", "day"]).size() > 2_000).sum() == 1


def test_the_rows_depend_on_the_seed_and_not_on_partitions_or_shards(spark, tmp_path):
    def generated(shop, **options):
        write_shop(spark, shop, tmp_path, **options)
        table = pd.read_parquet(tmp_path / "logs")
        return sorted(table.to_json(orient="records", lines=True).splitlines())

    whole = generated(SMALL)
    spark.conf.set("spark.sql.leafNodeDefaultParallelism", "3")
    try:
        assert generated(SMALL, events_per_file=500) == whole
    finally:
        spark.conf.unset("spark.sql.leafNodeDefaultParallelism")
    assert [file.name for file in list_files(str(tmp_path / "logs"))] == [
        "events_20250301_000000000000.parquet",
        "events_20250301_000000000001.parquet",
    ]
    assert set(generated(replace(SMALL, seed=2))).isdisjoint(whole)


def test_someone_elses_logs_are_not_replaced(spark, tmp_path):
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs" / "events_20250301.parquet").write_text("real")

    with pytest.raises(UserError, match="Choose another folder"):
        write_shop(spark, SMALL, tmp_path)

    assert (tmp_path / "logs" / "events_20250301.parquet").read_text() == "real"
