"""Members who have not visited, from the night to the exports, the lift and `forget`."""

from hashlib import sha256

from intentcast.steps.forget import forget
from intentcast.steps.monitor import monitor
from tests.shop import traces
from tests.steps.orders import deliver, with_orders
from tests.steps.test_export import column, read


def hashes(*users):
    return sorted(sha256(f"{user}@example.com".encode()).hexdigest() for user in users)


def test_customers_who_have_not_visited_are_exported_counted_and_forgotten(shop):
    users = {"visits": "yes", "lapsed": "yes", "refuses": "no", "by-post": "yes", "only-listed": "yes", "small": "yes"}
    rows = [f"{user},{user}@example.com,{consent},gold" for user, consent in users.items()]
    # The ids with a number are in control. Gina and buyer-8 order as guests. Only mate-101 is ever in a segment.
    mailboxes = {"gina": "gina", "buyer-8": "buyer-8", "paired": "paired", "new": "mate-101", "newer": "mate-189"}
    rows += [f"{user},{mailbox}@example.com,yes,silver" for user, mailbox in mailboxes.items()]
    rows += [f"{user},{user}@example.com,yes,iron" for user in ("mate-101", "mate-189")]
    (shop.folder / "customers.csv").write_text("\n".join(["user_id,email,consent,tier", *rows, "other,,,iron"]))
    (shop.folder / "cards.csv").write_text("user_id,visitor_id\npaired,fair-phone\nmate-101,\n")
    (shop.folder / "fair.csv").write_text("user_id,visitor_id\nonly-listed,\nlapsed,\n,guest\n")
    gold = {"attributes": {"tier": "gold"}}
    segments = {"gold": gold, "gold_visitors": gold | {"among": "visitors"}, "fair": {"ids": "fair.csv"}}
    segments |= {
        "top": {"rank_by": "past_revenue", "max_exported": 2},
        "asked": {"did": {"events": ["ask"], "within_days": 60}},
    }
    segments |= {"ended": {"ids": "gone.csv", "enabled": False}, "unscored": {"min_customer_probability": 0.5}}
    silver = {"attributes": {"tier": "silver"}}
    segments |= {"first_order": silver | {"max_orders": 0}, "cards": {"ids": "cards.csv"}}
    segments |= {"again": silver | {"min_orders": 1, "min_past_revenue": 2, "min_past_revenue_percentile": 0}}
    with_orders(shop).set(customers={"path": "customers.csv"}, segments=segments | {"control_percent": 1})
    shop.set(
        predictions={"targets": ["customer"]},
        export={"nightly": True, "to": ["google", "csv"], "segments": ["gold", "top", "first_order", "again", "cards"]},
    )
    old = ["old phone,10:00,view,/,lapsed", "old laptop,11:00,view,/,lapsed", "asker,10:00,ask"]
    guests = ["till-95,12:00,purchase,/,,F,2", "till,12:00,purchase,/,,G,3"]
    deliver(shop, "01-19", *guests, orders=["gina,F,2,", "buyer-8,G,3,"])
    deliver(shop, "01-20", *old, orders=["lapsed,A,80,", "refuses,B,90,", "by-post,C,70,", "small,D,5,"])
    deliver(shop, "03-01", "phone,10:00,view,/,visits", "guest,10:00")

    warnings = shop.night("03-01", accept=True).warnings

    def members(segment, on):
        return {
            row[1:] for row in shop.table("segments", "segment", "person_id", "visitor_id", on=on) if row[0] == segment
        }

    lapsed = {("old phone", "old phone"), ("old phone", "old laptop")}
    without_device = {(f"user:{user}", None) for user in ("refuses", "by-post", "only-listed", "small")}
    assert members("gold", "03-01") == {("phone", "phone"), *lapsed, *without_device}
    assert members("gold_visitors", "03-01") == {("phone", "phone")}
    assert members("fair", "03-01") == {("guest", "guest"), ("user:only-listed", None), *lapsed}
    assert members("asked", "03-01") == {("asker", "asker")}
    assert any("customer_probability that min_customer_probability under [segments.unscored]" in w for w in warnings)
    assert column(shop, "03-01", "google/gold", "Email") == hashes(*users.keys() - {"refuses"})
    assert column(shop, "03-01", "google/top", "Email") == hashes("lapsed", "by-post")
    assert [row["user_id"] for row in read(shop, "03-01", "csv/top")] == ["refuses", "lapsed", "lapsed"]
    assert members("first_order", "03-01") == {(f"user:{user}", None) for user in ("paired", "new", "newer")}
    arms = {row[1:] for row in shop.table("segments", "segment", "person_id", "arm") if row[0] == "again"}
    assert arms == {("user:gina", "control"), ("user:buyer-8", "target")}
    assert column(shop, "03-01", "google/again", "Email") == hashes("buyer-8")
    assert column(shop, "03-01", "google/cards", "Email") == hashes("paired")
    assert column(shop, "03-01", "csv/cards", "person_id") == ["fair-phone", "user:paired"]

    with shop.run() as run:
        forget(run, emails=["only-listed@example.com"])
    (shop.folder / "cards.csv").write_text("user_id,visitor_id\nonly-listed,its-phone\nsmall,\n")
    deliver(shop, "03-02", "guest,10:00", "its-phone,10:00", orders=["small,E,75,"])
    shop.set(segments={"asked": {"outcome": "ask", "min_orders": 1}}, outcomes={"ask": {"events": ["ask"]}})
    shop.night("03-02", accept=True)

    assert members("asked", "03-02") == {("asker", "asker")}
    assert members("cards", "03-02") == {("user:small", None)}
    assert column(shop, "03-02", "google/first_order", "Email") == hashes("paired", "mate-189")
    assert [path for path in traces(shop.warehouse, "only-listed") if "remov" not in path] == []
    assert column(shop, "03-02", "google/gold.remove", "Email") == hashes("only-listed")
    assert column(shop, "03-02", "google/top.remove", "Email") == hashes("by-post")
    with shop.run() as run:
        assert monitor(run).findings["purchase"].lifts["gold"].target[:3] == (5, 1, 75)
