"""Prints the gzipped bytes of the studio's first loads, and its frame times while nodes of a large flow are dragged.

    python benchmarks/studio.py

It needs the studio built, Playwright, and Chromium on the PATH. It uses the browser tests' server.
"""

import argparse
import gzip
import math
import statistics
import sys
import tempfile
from itertools import pairwise
from pathlib import Path

from playwright.sync_api import Page, expect

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.browsers import Studio, chromium, served

TARGET_KB, MOVES = 500, 200
ROW = [("chat_input", "", "message"), *[("parser", "input", "text"), ("agent", "input", "text")] * 4]
ROW += [("chat_output", "input", "")]
RECORD_FRAMES = """() => {
    window.frameTimes = [];
    const record = (time) => { frameTimes.push(time); window.nextFrame = requestAnimationFrame(record); };
    requestAnimationFrame(record);
}"""


def large_flow(count: int) -> dict:
    """Rows of connected nodes."""
    nodes, edges = [], []
    for index in range(count):
        row, column = divmod(index, len(ROW))
        type, input, _ = ROW[column]
        nodes.append({"id": f"n{index}", "type": type, "at": [360 * column, 280 * row]})
        if column:
            edges.append({"from": f"n{index - 1}.{ROW[column - 1][2]}", "to": f"n{index}.{input}"})
    return {"lockgate_flow": 1, "name": "Large", "nodes": nodes, "edges": edges}


def loaded_kb(page: Page) -> float:
    """The page and every file of the studio's that it has asked for, each gzipped."""
    page.wait_for_load_state("networkidle")
    asked = page.evaluate("performance.getEntriesByType('resource').map((entry) => entry.name)")
    files = {"/", *(url for url in asked if "/studio/" in url)}
    return sum(len(gzip.compress(page.request.get(url).body())) for url in files) / 1000


def frames_while_dragging(page: Page) -> list[float]:
    """The milliseconds between frames while a connected node goes round in a circle."""
    title = page.get_by_role("group", name="Node n11", exact=True).locator(".canvas-card-title")
    title.hover()
    box = title.bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.down()
    page.evaluate(RECORD_FRAMES)
    for move in range(MOVES):
        angle = 3 * math.pi * move / MOVES
        page.mouse.move(x + 60 * math.sin(angle), y + 60 * (1 - math.cos(angle)))
    times = page.evaluate("() => { cancelAnimationFrame(nextFrame); return frameTimes; }")
    page.mouse.up()
    assert title.bounding_box() != box, "The node did not move."
    return [later - earlier for earlier, later in pairwise(times)]


def report(name: str, frames: list[float]) -> None:
    median, slow = statistics.median(frames), statistics.quantiles(frames, n=20)[-1]
    print(f"{name}: {len(frames)} frames, median {median:.1f} ms, p95 {slow:.1f} ms, longest {max(frames):.1f} ms")


def measure(studio: Studio, count: int) -> None:
    person = studio.person()
    flow = large_flow(count)
    flow["nodes"].append({"id": "about", "type": "note", "values": {"text": "**Markdown**"}, "at": [0, -240]})
    id = person.http.post("/flows", json={"flow": flow}).raise_for_status().json()["flow_id"]

    home = studio.open(person)
    expect(home.get_by_text("Large").first).to_be_visible()
    print(f"first load of the home page: {loaded_kb(home):.0f} KB gzipped (target: under {TARGET_KB})")
    home.close()

    editor = studio.open(person, f"/flows/{id}")
    expect(editor.get_by_role("group", name="Edge from")).to_have_count(len(flow["edges"]))
    print(f"first load of the editor: {loaded_kb(editor):.0f} KB gzipped (target: under {TARGET_KB})")
    report(f"dragging among {count} nodes", frames_while_dragging(editor))
    editor.get_by_role("button", name="Fit the flow in view").click()
    report("the same with all of them in view", frames_while_dragging(editor))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--nodes", type=int, default=200)
    count = parser.parse_args().nodes
    with (
        tempfile.TemporaryDirectory() as folder,
        served(folder) as (place, model),
        chromium() as browser,
        Studio(browser, place, model) as studio,
    ):
        measure(studio, count)


if __name__ == "__main__":
    main()
