import io
import re
from datetime import date

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from intentcast.config.load import load_site
from intentcast.errors import UserError
from intentcast.identity.person import Person
from intentcast.ingest.forgotten import Eraser, Forgotten
from intentcast.privacy.answer import TABLE_TEXTS, table_text
from intentcast.privacy.held import held_rows
from intentcast.privacy.identify import is_personal
from intentcast.privacy.subject import Link, Subject
from intentcast.progress import Progress
from intentcast.steps.context import reading
from intentcast.storage.declaration import ID_COLUMNS
from intentcast.storage.tables import (
    CUSTOMER_SCORES,
    EXAMPLES,
    ORDER_EVENTS,
    PURCHASES,
    REJECTED,
    RUNS,
    SEGMENTS,
    TABLES,
)
from tests.rows import day
from tests.shop import changing

ANN = Person(users={"ann"}, devices={"ann-phone"}, shared={"family"})
EVERY_TABLE = list({one.name: one for table in TABLES for one in (table, table.of_outcome("quote"))}.values())


def ids(device, person, user, *owners):
    raw = f'{{"visitor_id":"{device}"' + (f',"user_id":"{user}"' if user else "") + "}"
    return {"visitor_id": device, "person_id": person, "user_id": user, "owners": list(owners), "raw": raw}


def store(shop, rows):
    with changing(shop.warehouse) as transaction:
        for (table, on), some in rows.items():
            pq.write_table(pa.Table.from_pylist(some, table.columns), content := io.BytesIO())
            transaction.append(table, day(on), "rows.parquet", content.getvalue())


def held(shop, links=(), **options):
    eraser = Eraser(Forgotten(), "secret").adding(user_ids=ANN.users, devices=ANN.devices)
    with reading(load_site(shop.config), "test", Progress(), None) as run:
        return held_rows(run, Subject(ANN, eraser, list(links), False), **options)


def test_every_column_that_could_name_a_person_is_declared_as_an_id_and_every_such_table_is_described():
    of_things = {"event_id", "order_id", "purchase_id", "session_id", "run_id"}
    names = {name for table in TABLES for name in table.columns.names}

    suspects = {name for name in names if re.search(r"_id$|^owner|(^|_)(user|visitor|person|customer|buyer)$", name)}

    assert suspects - of_things == set(ID_COLUMNS)
    assert {table.name for table in TABLES if is_personal(table)} == set(TABLE_TEXTS)
    assert all(table_text(table.name) for table in EVERY_TABLE if is_personal(table))


def test_every_table_gives_her_rows_and_nothing_of_a_shared_device_or_of_anyone_else(shop):
    hers = ids("ann-phone", "ann-phone", "ann", "ann-phone", " ann")
    others = [
        ids("family", "family", None, "family"),
        ids("family", "bob-phone", "bob", "family", "bob-phone", " bob"),
        ids("bob-phone", "family", "bob", "bob-phone", " bob"),
    ]
    rows = {(table, "03-01"): [hers, *others] for table in EVERY_TABLE}
    # His order outlasts the login which showed that he had used her phone.
    store(shop, rows | {(table, "03-02"): [ids("ann-phone", None, "bob")] for table in (PURCHASES, ORDER_EVENTS)})

    found = held(shop)

    with_an_id = [one for one in EVERY_TABLE if set(ID_COLUMNS) & set(one.columns.names) or one is REJECTED]
    assert {name: len(rows) for name, rows in found.items()} == {table.name: 1 for table in with_an_id}
    assert {"customer_scores", "churn_examples", "visitor_scores_quote", "_exported"} <= set(found)
    assert RUNS.name not in found
    assert not re.search("bob|family", str(found))


def test_nothing_retells_the_days_when_a_shared_device_was_linked_to_her_and_too_many_rows_are_refused(shop):
    row = ids("ann-phone", "family", "ann") | {"reasons": ["looked at rings"], "past_revenue": 900.0}
    example = {"person_id": "ann-phone", "step_pages": ["/rings"]}
    nights, examples = ("03-01", "03-02", "03-03", "03-04"), EXAMPLES["session"]
    rows = {SEGMENTS: row, CUSTOMER_SCORES: row, examples: example}
    store(shop, {(table, on): [one] for table, one in rows.items() for on in nights})
    links = [Link("family", day("03-02"), day("03-03"), True), Link("ann-phone", day("03-03"), date.max, False)]

    found = held(shop, links, most=9)

    assert [bool(one["reasons"]) for one in found["segments"]] == [True, False, True, True]
    assert [one["past_revenue"] for one in found["customer_scores"]] == [900, None, 900, 900]
    assert [one["day"] for one in found[examples.name]] == ["2025-03-04"]
    with pytest.raises(UserError, match="More than 8 rows"):
        held(shop, links, most=8)
