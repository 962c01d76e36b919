"""The analyst's verbs reach only the service that was named, and their pages load nothing from outside."""

import json
import re
import shutil
import sys
from urllib.parse import urlsplit

import pytest
from lxml import html

from pv_tf import PvTfError
from pv_tf.geo.features import read_features
from tests import map_server
from tests.helpers import on_loopback_only, run

# A look-up in the DNS is a connection too, as is whatever a library does beneath Python.
TRACE = ("strace", "--follow-forks", "--seccomp-bpf", "--trace=connect,sendto,sendmsg,sendmmsg,bind")
ADDRESS = re.compile(r'sa_family=AF_INET6?, sin6?_port=htons\((\d+)\)[^"]*"([^"]+)"')


@pytest.fixture(scope="module")
def day(tmp_path_factory, blue_model):
    """The folder of all that the verbs wrote, and the ports of the service and the review page."""
    if not shutil.which("strace"):
        pytest.skip("needs strace")
    folder = tmp_path_factory.mktemp("day")
    program = (sys.executable, "-m", "tests.programs.analyst_day", folder, blue_model)
    printed = run(*on_loopback_only(), *TRACE, f"--output={folder / 'calls.txt'}", *program).stdout
    return folder, {urlsplit(line).port for line in printed.splitlines() if line.startswith("http://")}


def test_no_verb_calls_anybody_else_or_listens_beyond_loopback(day):
    folder, ports = day
    calls = (folder / "calls.txt").read_text().splitlines()
    called = {(host, int(port)) for line in calls if " bind(" not in line for port, host in ADDRESS.findall(line)}
    assert len(ports) == 2 and called == {("127.0.0.1", port) for port in ports}
    bound = {host for line in calls if " bind(" in line for _, host in ADDRESS.findall(line)}
    assert bound <= {"127.0.0.1", "::1"}


@pytest.mark.parametrize("result", ["first", "second", "changes", "matches"])
def test_a_report_neither_names_nor_allows_anything_outside_it(day, result):
    page = html.parse(day[0] / result / "report.html").getroot()
    (policy,) = page.xpath("//meta[@http-equiv='Content-Security-Policy']/@content")
    sources = {source for rule in policy.split(";") for source in rule.split()[1:] if not source.startswith("'sha")}
    assert policy.startswith("default-src 'none'") and sources <= {"'none'", "'unsafe-inline'", "data:"}
    links = [link for _, _, link, _ in page.iterlinks()]
    assert not [link for link in links if re.match(r"(?i)(?!data:)([a-z]+:|//)", link)]


@pytest.mark.parametrize(("kind", "key"), [("link", "href"), ("URL", "url")])
def test_a_layer_that_links_to_its_crs_is_refused_and_the_link_is_not_followed(tmp_path, kind, key):
    point = {"type": "Feature", "properties": {}, "geometry": {"type": "Point", "coordinates": [9, 48]}}
    with map_server.serving(None) as server:
        server.mishap = lambda request: 404
        crs = {"type": kind, "properties": {key: f"{server.url}/ref/epsg/25832/ogcwkt/", "type": "ogcwkt"}}
        (tmp_path / "a.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": [point], "crs": crs}))
        with pytest.raises(PvTfError, match="link to the web"):
            read_features(tmp_path / "a.geojson")
    assert server.requests == []
