import crawleruseragents
import pyarrow as pa

from intentcast.sources.agents import describe_agents

WEBVIEW = (
    "Mozilla/5.0 (Linux; Android 15; {phone}; wv) AppleWebKit/537.36 (KHTML, like Gecko) "
    "Version/4.0 Chrome/142.0.7444.142 Mobile Safari/537.36 {app}"
)
IPHONE = (
    "Mozilla/5.0 (iPhone; CPU iPhone OS 18_5 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Mobile/15E148 "
)
PHONES = [
    *("CPH2557 Build/AP3A.240617.008", "SM-A546B Build/UP1A.231005.007", "Pixel 9 Build/AP4A.250105.002"),
    *("CUBOT X19", "CUBOT_NOTE_20", "moto g(7) power", "Redmi Note 12", "Sonic 5", "Fever 4G", "K"),
]
APPS = [
    "MetaIAB Facebook",
    "[FB_IAB/FB4A;FBAV/490.0.0.63.82;IABMV/1;]",
    "[FBAN/FBIOS;FBAV/490.0;FBDV/iPhone16,2;FBSN/iOS;FBLC/en_GB]",
    "Instagram 406.0.0.58.159 Android (35/15; 480dpi; 1080x2400; OPPO; CPH2557; mt6833; en_MY; 822918295) NV/1",
    "musical_ly_2023 JsSdk/1.0 NetType/WIFI Channel/googleplay AppName/musical_ly BytedanceWebview/d8a21c6",
    "Snapchat/13.20.0.45 (like Safari/8619.2.8.10.7, panda)",
    "MicroMessenger/8.0.54 NetType/WIFI Language/zh_CN",
    "NAVER(inapp; search; 2000; 12.8.1)",
    "YJApp-ANDROID jp.co.yahoo.android.yjtop/3.170.0",
    *("[Pinterest/iOS]", "[LinkedInApp]/9.30", "Twitter for iPhone/10.68", "Line/14.20.0", "KAKAOTALK 10.9.5"),
    *("Telegram-Android/11.5.3", "WhatsApp/2.25.1", "Viber/24.1", "Tumblr/iPhone/37.4", "Reddit/2024.50"),
    *("GSA/348.0.701", "DuckDuckGo/7", "YaBrowser/24.12", "SamsungBrowser/27.0", "HuaweiBrowser/15.0", "EdgA/131.0"),
    *("SogouMobileBrowser/5.28", "coc_coc_browser/130.0", "baiduboxapp/13.70", "Klarna/24.50", "PayPal/8.75"),
    *("CriOS/131.0", "FxiOS/134", "OPT/5.2", "Ecosia ios@10.1", ""),
]
NATIVE = {
    "okhttp/4.12.0": "Android",
    "Shop/3.1 (com.example.shop; build:77; Android 14) okhttp/4.12.0": "Android",
    "Dalvik/2.1.0 (Linux; U; Android 15; CPH2557 Build/AP3A.240617.008)": "Android",
    "snowplow/andr-5.0.0 android/11": "Android",
    "Shop/3.1 (com.example.shop; build:77; iOS 18.1.0) Alamofire/5.9.1": "iOS",
    "Shop/77 CFNetwork/1568.200.51 Darwin/24.1.0": None,
}
# The list's own examples of these are people's browsers and apps.
WRONGLY_LISTED = {r"AP3A\.240617\.008", "MetaIAB Facebook", "okhttp"}


def described(spark, agents):
    unknown = pa.nulls(len(agents), pa.string())
    rows = pa.table({"given": agents, "agent": agents, "device": unknown, "os": unknown, "browser": unknown})
    return {row.given: row for row in describe_agents(spark.createDataFrame(rows)).collect()}


def test_phones_their_apps_and_the_browsers_inside_those_are_people(spark):
    browsers = [WEBVIEW.format(phone=phone, app="") for phone in PHONES]
    browsers += [agent for app in APPS for agent in (WEBVIEW.format(phone=PHONES[0], app=app), IPHONE + app)]

    found = described(spark, [*browsers, *NATIVE])

    assert [agent for agent, row in found.items() if row.crawler or row.device != "mobile"] == []
    assert {agent: found[agent].os for agent in NATIVE} == NATIVE


def test_crawlers_stay_crawlers_even_when_they_pose_as_phones(spark):
    listed = [entry for entry in crawleruseragents.CRAWLER_USER_AGENTS_DATA if entry["pattern"] not in WRONGLY_LISTED]
    agents = [agent for entry in listed for agent in entry["instances"]]
    agents += [WEBVIEW.format(phone=PHONES[0], app=app) for app in ("(compatible; Googlebot/2.1)", "Chrome-Lighthouse")]
    agents += ["WhatsApp/2.23.20.0 A", "curl/8.5.0", "python-requests/2.31.0"]

    assert [agent for agent, row in described(spark, agents).items() if not row.crawler] == []
