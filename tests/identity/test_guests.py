from intentcast.identity.guests import guest_links
from intentcast.identity.links import first_logins
from tests.rows import event, events, rows_of


def order(user, order_id, value):
    return event(None, "10:05", "order", user_id=user, order_id=order_id, value=value, offline=True)


def purchase(device, time, order_id, value, **fields):
    return event(device, time, "purchase", order_id=order_id, value=value, **fields)


def test_an_order_leads_to_the_device_that_placed_it_and_to_no_stranger_with_the_same_id(spark):
    rows = events(
        spark,
        [
            *[order("ann", "1", 20), purchase("anns", "09:00", "1", 20), purchase("other-value", "10:05", "1", 99)],
            *[order("bob", "2", 20), purchase("bobs", "10:04", "2", 20), purchase("later", "03-02 10:00", "2", 20)],
            *[order("cat", "3", 20), purchase("cats-with-tax", "10:05", "3", 24)],
            *[order("dan", "4", 20), purchase("weeks-later", "03-20 10:05", "4", 99)],
            *[order("eve", "5", 20), purchase("logged-in-as-other", "10:05", "5", 20, user_id="zoe")],
            *[order("fay", "6", 20), purchase("logged-in-as-other", "10:05", "6", 99)],
            *[
                order("gus", "7", 20),
                purchase("guss", "09:00", "7", 24, user_id="gus"),
                purchase("x", "10:05", "7", 20),
            ],
            *[order("hal", "8", 10), order("hal", "8", 30), purchase("hals", "09:00", "8", 40)],
            purchase("nearer", "10:05", "8", 99),
        ],
    )

    links = guest_links(rows, first_logins(rows).select("visitor_id", "user_id"))

    assert dict(rows_of(links, "user_id", "visitor_id")) == {
        "ann": "anns",
        "bob": "bobs",
        "cat": "cats-with-tax",
        "gus": "guss",
        "hal": "hals",
    }
