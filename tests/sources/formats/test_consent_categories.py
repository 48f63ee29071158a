import json

from pyspark.sql import functions as F

from intentcast.sources.formats.consent_categories import advertising_consent

CONTEXT = """
    consent struct<categoryPreferences string>,
    consentManagement struct<allowedConsentIds string, deniedConsentIds string>
"""


def test_only_advertising_categories_count_and_a_refusal_wins(spark):
    cases = [
        ({"consent": {"categoryPreferences": {"Advertising": True, "Analytics": False}}}, True),
        ({"consent": {"categoryPreferences": {"Ads": True, "Marketing": False}}}, False),
        ({"consent": {"categoryPreferences": {"Analytics": True, "Admin": True}}}, None),
        ({"consentManagement": {"allowedConsentIds": ["C0001", "C0004"], "deniedConsentIds": ["C0002"]}}, True),
        ({"consentManagement": {"allowedConsentIds": ["C0001"], "deniedConsentIds": ["C0004"]}}, False),
        ({}, None),
    ]
    contexts = spark.createDataFrame([(json.dumps(context),) for context, _ in cases], "context string")

    found = contexts.select(advertising_consent(F.from_json("context", CONTEXT))).collect()

    assert [row[0] for row in found] == [consent for _, consent in cases]
