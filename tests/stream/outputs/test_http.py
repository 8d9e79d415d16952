import json
import shutil
import threading
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import cv2
import msgspec
import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.stream.outputs.samples import CAR, COLLISION, PERSON, blind, open_one, seen, share_of
from vehicle_det.stream.outputs import board
from vehicle_det.stream.outputs.overlay import AMBER, RED

TOKEN = "correct-horse-battery"


@pytest.fixture
def serve(clock):
    sinks = []

    def start(token=None, **options):
        sinks.append(open_one("http", {"port": 0, "token": token}, **options))
        return sinks[-1]

    yield start
    for sink in sinks:
        sink.close()


def get(sink, target, **headers):
    with closing(HTTPConnection(urlsplit(sink.url).netloc, timeout=30)) as connection:
        connection.request("GET", target, headers=headers)
        reply = connection.getresponse()
        return reply.status, reply.read()


def get_picture(sink):
    return cv2.imdecode(np.frombuffer(get(sink, "/picture")[1], np.uint8), cv2.IMREAD_COLOR)


def get_metrics(sink):
    """Values by name and labels, the labels in the order of their names."""
    families = text_string_to_metric_families(get(sink, "/metrics")[1].decode())
    samples = (sample for family in families for sample in family.samples)
    return {(s.name.removeprefix("vehicle_det_"), *(v for _, v in sorted(s.labels.items()))): s.value for s in samples}


def test_health_is_good_only_while_every_camera_sees(serve):
    sink, statuses = serve(cameras=("front", "rear")), []
    assert sink.url.startswith("http://127.0.0.1:")
    for result in (seen(), seen(camera="rear"), blind(1, "covered")):
        sink.write(result)
        status, body = get(sink, "/health")
        statuses.append(status)
    assert statuses == [503, 200, 503]
    assert json.loads(body)["cameras"] == {
        "front": {"status": "blind", "reason": "covered"},
        "rear": {"status": "ok", "reason": None},
    }


@pytest.mark.parametrize(("silence_s", "age_s"), [(1.1, 0), (0, 2)])
def test_an_old_empty_road_is_blind_everywhere(serve, clock, silence_s, age_s):
    sink = serve(live=age_s > 0)
    sink.write(seen(0, [], age_s=age_s))
    get_picture(sink)
    clock.now += silence_s
    record = json.loads(get(sink, "/state")[1])["cameras"][0]["record"]
    assert (record["status"], record["reason"], record["objects"]) == ("blind", "stale", None)
    assert get(sink, "/health")[0] == 503
    assert share_of(get_picture(sink), AMBER) > 0.05
    metrics = get_metrics(sink)
    assert metrics["camera_ok", "front"] == 0
    assert not {name for name, *_ in metrics} & {"objects", "tracks", "warnings"}


def test_metrics_count_results_and_describe_the_road(serve):
    sink = serve(dropped=lambda: {"video": 7})
    for result in (blind(0), seen(1, dropped=2), seen(2, [CAR, PERSON], [COLLISION], dropped=1)):
        sink.write(result)
    expected = {
        ("camera_ok", "front"): 1,
        ("results_total", "front", "", "ok"): 2,
        ("results_total", "front", "no_signal", "blind"): 1,
        ("results_total", "front", "frozen", "blind"): 0,
        ("frames_dropped_total", "front"): 3,
        ("latency_seconds_bucket", "front", "0.002"): 0,
        ("latency_seconds_bucket", "front", "0.005"): 2,
        ("objects", "front", "person"): 1,
        ("objects", "front", "rider"): 0,
        ("tracks", "front"): 2,
        ("nearest_range_meters", "front"): 9,
        ("least_ttc_seconds", "front"): 1.9,
        ("warnings", "front", "collision"): 1,
        ("output_dropped_total", "video"): 7,
    }
    assert expected.items() <= get_metrics(sink).items()


def test_nothing_is_drawn_until_someone_looks_and_then_once(serve, monkeypatch):
    drawn, annotate = [], board.annotate
    monkeypatch.setattr(board, "annotate", lambda *given: drawn.append(given) or annotate(*given))
    sink = serve()
    for frame in range(5):
        sink.write(seen(frame, warnings=[COLLISION]))
    assert [get(sink, path)[0] for path in ("/", "/state", "/health", "/metrics")] == [200] * 4
    assert not drawn
    assert share_of(get_picture(sink), RED) == share_of(get_picture(sink), RED) > 0.02
    assert len(drawn) == 1


@pytest.mark.parametrize("path", ["/", "/state", "/picture", "/health", "/metrics"])
def test_a_token_guards_every_path_and_is_never_logged(serve, caplog, capfd, path):
    caplog.set_level("DEBUG")
    sink = serve(TOKEN)
    sink.write(seen())
    assert [get(sink, path + query)[0] for query in ("", "?token=", "?token=%C3%A9", f"?token={TOKEN}x")] == [401] * 4
    assert get(sink, f"{path}?token={TOKEN}")[0] == get(sink, path, Authorization=f"Bearer {TOKEN}")[0] == 200
    assert TOKEN not in caplog.text + capfd.readouterr().err


def test_without_a_token_only_loopback_names_are_answered(serve):
    sink = serve()
    hosts = ("localhost:8080", "[::1]:8080", "127.0.0.1", "site.example:8080")
    assert [get(sink, "/state", Host=host)[0] for host in hosts] == [200, 200, 200, 403]
    assert get(sink, "/picture?camera=absent")[0] == get(sink, "/absent")[0] == 404


def test_connections_are_given_back_and_do_not_outlive_the_daemon(serve):
    sink = serve()
    sink.write(seen())
    assert {get(sink, "/health")[0] for _ in range(80)} == {200}
    with closing(HTTPConnection(urlsplit(sink.url).netloc, timeout=30)) as kept:
        kept.request("GET", "/health")
        kept.getresponse().read()
        sink.close()
        kept.request("GET", "/health")
        assert kept.getresponse().status == 503


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_page_shows_the_road_a_blind_camera_and_a_hung_or_dead_daemon(serve, clock, monkeypatch):
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    rear, errors = "<b>rear</b> & co", []
    sink = serve(TOKEN, cameras=("front", rear))
    for frame in range(3):
        clock.now += 0.04
        sink.write(seen(frame, [msgspec.structs.replace(PERSON, label="<i>x</i>"), CAR], [COLLISION]))
    sink.write(seen(0, [], camera=rear))
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.on("pageerror", errors.append)
        page.goto(f"{sink.url}?token={TOKEN}")
        first, second = page.locator("section").first, page.locator("section").last
        expect(first.locator(".notice")).to_have_text("COLLISION WARNING 1.9 s")
        expect(first.locator("dd")).to_have_text(["25.0", "4.1", "2"])
        expect(first.locator("td")).to_contain_text(["car #3", "18.2", "-0.4", "9.5", "1.9", "<i>x</i> #300"])
        expect(second).to_contain_text(rear)
        expect(second).to_contain_text("Nothing seen")
        assert first.locator("canvas").evaluate("c => c.getContext('2d').getImageData(160, 1, 1, 1).data[0]") > 180

        sink.write(seen(1, [], [COLLISION], camera=rear))  # its object is under the least score
        expect(second.locator(".state")).to_have_text("WARNING")
        expect(second).not_to_contain_text("Nothing seen")

        sink.write(blind(1, "covered", camera=rear))
        expect(second.locator(".state")).to_have_text("BLIND")
        expect(second.locator(".count")).to_have_text("unknown")

        woken, route = threading.Event(), sink._route
        monkeypatch.setattr(sink, "_route", lambda *given: woken.wait(30) and route(*given))
        expect(page.get_by_text("NO CONNECTION")).to_be_visible()
        expect(first).to_be_hidden()
        woken.set()
        expect(first).to_be_visible()
        sink.close()
        expect(page.get_by_text("NO CONNECTION")).to_be_visible()
    assert not errors
