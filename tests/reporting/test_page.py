import base64
import re
from xml.etree import ElementTree

from intentcast.reporting import charts
from intentcast.reporting.page import Page, Section, TextTable


def test_a_name_from_the_logs_stays_text_in_a_page_and_its_charts():
    name = '"><script>alert(1)</script> $\\frac{$'
    section = Section(name, name, TextTable([name], [[name]]), [charts.bars(name, {name: 1}, name)])

    html = Page(name, name, [section]).html()

    [image] = re.findall(r'src="data:image/svg\+xml;base64,([^"]+)"', html)
    tags = {element.tag.split("}")[-1] for element in ElementTree.fromstring(base64.b64decode(image)).iter()}
    assert "<script" not in html
    assert html.count("&lt;script&gt;") == 8
    assert "path" in tags
    assert "script" not in tags
