from intentcast.ingest.forgotten import Eraser, Forgotten
from tests.rows import event, events, rows_of


def test_whoever_was_forgotten_under_another_spelling_stays_so_and_an_order_id_takes_no_stranger(spark):
    eraser = Eraser(Forgotten(), "secret").adding(users=["4711.0", "'88"], user_ids=["5"], orders=["O77"])
    rows = [
        *(event(None, "10:00", user_id=user, page=user) for user in ("4711", "88", "5", "5.0", "47110")),
        event(None, "10:00", "order", user_id="late", order_id="O77", offline=True, page="orders file"),
        event(None, "10:00", "purchase", order_id="O77", page="nobody's"),
        event("stranger", "10:00", "purchase", order_id="O77", page="stranger's"),
    ]

    assert rows_of(events(spark, rows).where(~eraser.is_theirs()), "page") == [("stranger's",), ("47110",)]
    assert (eraser.knows(["4711", "5"], []), eraser.knows(["4711"], ["4711"])) == (True, False)
