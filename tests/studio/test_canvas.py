import json

from playwright.sync_api import expect

from support.browsers import created, look, node, press, stored
from support.serving import until


def saved(page, person, path, holds):
    """The stored flow, once it is as `holds` wants it. Asking for the save spares the wait for it."""

    def read():
        page.keyboard.press("Control+s")
        flow = {"nodes": [], "edges": [], "groups": []} | person.http.get(path).json()["flow"]
        return holds(flow) and flow

    return until(read, "the save")


def edges_of(flow):
    return {(edge["from"], edge["to"]) for edge in flow["edges"]}


def head(page, id):
    return node(page, id).locator(".canvas-card-title")


def dot(page, end, side):
    id, port = end.split(".")
    return node(page, id).locator(f".canvas-{side}s [data-handleid={port}]")


def drag(page, start, end):
    """Press on one element, and let go on another, or this far away."""
    start.hover()
    x, y = middle(start)
    page.mouse.down()
    page.mouse.move(x + 3, y + 3)
    page.mouse.move(*((x + 3 + end[0], y + 3 + end[1]) if isinstance(end, tuple) else middle(end)), steps=2)
    page.mouse.up()


def middle(element):
    box = element.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def test_a_flow_is_built_by_dragging(studio):
    person = studio.person()
    person.http.put("/secrets/OPENAI_API_KEY", json={"value": "a key for the test"}).raise_for_status()
    path = f"/flows/{created(person)}"
    page = studio.open(person, path)
    canvas, palette = page.get_by_role("region", name="Canvas"), page.get_by_role("complementary", name="Components")
    expect(canvas).to_contain_text("This flow is empty")

    for title, x, y in [("Chat input", 180, 120), ("Agent", 540, 120), ("Chat output", 900, 120), ("URL", 180, 450)]:
        palette.get_by_text(title, exact=True).drag_to(canvas, target_position={"x": x, "y": y})
    page.get_by_role("switch", name="Tool").press("Space")
    expect(dot(page, "url.text", "output")).to_have_count(0)

    drag(page, dot(page, "chat_input.message", "output"), dot(page, "agent.tools", "input"))
    expect(page.get_by_text("chat_input.message gives message, but agent.tools takes tools.")).to_be_visible()
    drag(page, dot(page, "chat_input.message", "output"), dot(page, "agent.input", "input"))
    expect(node(page, "agent")).not_to_contain_text("has no value")
    drag(page, dot(page, "url.tool", "output"), head(page, "agent"))
    drag(page, dot(page, "chat_output.input", "input"), dot(page, "agent.text", "output"))
    drag(page, dot(page, "chat_output.text", "output"), dot(page, "agent.instructions", "input"))
    expect(page.get_by_text("That would make a cycle.")).to_be_visible()

    wanted = {("chat_input.message", "agent.input"), ("url.tool", "agent.tools"), ("agent.text", "chat_output.input")}
    flow = saved(page, person, path, lambda flow: edges_of(flow) == wanted)
    assert [each["at"][0] - flow["nodes"][0]["at"][0] for each in flow["nodes"]] == [0, 360, 720, 0]
    check = person.http.get(f"{path}/check").json()
    assert (check["can_run"], check["problems"]) == (True, [])

    expect(node(page, "url")).to_contain_text("fetch")
    page.get_by_role("group", name="Edge from agent.text").locator("[data-untrusted]").click(force=True)
    expect(page.get_by_role("complementary", name="Risk")).to_be_visible()
    look(page, "canvas")
    page.keyboard.press("Delete")
    assert len(saved(page, person, path, lambda flow: len(flow["edges"]) == 2)["nodes"]) == 4


def test_a_flow_is_edited_by_keys_and_the_clipboard(studio):
    person = studio.person()
    nodes = [
        {"id": "ask", "type": "chat_input", "at": [0, 0]},
        {"id": "constructor", "type": "chat_output", "at": [0, 300]},
    ]
    path = f"/flows/{created(person, nodes)}"
    page = studio.open(person, path)
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    palette = page.get_by_role("complementary", name="Components")

    page.get_by_role("button", name="Message, output of ask").press("Enter")
    expect(palette.get_by_text("Webhook", exact=True)).to_have_count(0)
    expect(node(page, "constructor").locator("[data-fit=yes]")).to_have_text("Input")
    palette.get_by_role("searchbox").fill("parser")
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Text, output of parser").press("Enter")
    page.keyboard.press("Enter")
    page.get_by_role("menuitem", name="constructor.input").press("Enter")
    expect(page.get_by_role("menu")).to_have_count(0)

    for keys in ["Control+a", "Control+g", "Control+c", "Control+v"]:
        page.keyboard.press(keys)
    expect(node(page, "parser_2")).to_be_attached()
    page.keyboard.press("Delete")
    expect(node(page, "parser_2")).to_have_count(0)
    page.keyboard.press("Control+z")
    page.get_by_label("Name of the group").last.fill("Copy")
    before = saved(page, person, path, lambda flow: [group["title"] for group in flow["groups"]] == ["Group", "Copy"])
    chain = [("ask{}.message", "parser{}.input"), ("parser{}.text", "constructor{}.input")]
    assert edges_of(before) == {(a.format(end), b.format(end)) for a, b in chain for end in ("", "_2")}

    page.get_by_role("button", name="Fit the flow in view").click()
    drag(page, page.locator(".canvas-frame-head > svg").last, (0, 60))
    after = saved(page, person, path, lambda flow: flow != before)
    moved = [each for each in after["nodes"] if each not in before["nodes"]]
    assert {each["id"] for each in moved} == {"ask_2", "parser_2", "constructor_2"}
    page.get_by_role("button", name="Ungroup").last.click()

    hostile = {"lockgate_flow": 1, "name": "Bad", "nodes": [{"id": "__proto__", "type": "agent"}]}
    page.evaluate("text => navigator.clipboard.writeText(text)", json.dumps(hostile))
    page.keyboard.press("Control+v")
    expect(page.get_by_role("region", name="Notifications")).to_contain_text("An id is up to 48 letters")
    page.keyboard.press("Shift+L")
    tidied = saved(page, person, path, lambda flow: len({each["at"][0] for each in flow["nodes"]}) == 3)
    assert (len(tidied["nodes"]), len(tidied["groups"])) == (6, 1)
    page.keyboard.press("?")
    expect(page.get_by_role("dialog", name="Keyboard shortcuts")).to_contain_text("Duplicate")


def test_a_box_selects_nodes_and_groups_nest(studio):
    person = studio.person()
    path = f"/flows/{stored(person, dict.fromkeys(['a', 'b', 'c'], 'clock'))}"
    page = studio.open(person, path)

    def nesting(flow):
        return {each["id"]: each.get("group") for each in flow["nodes"] + flow["groups"]}

    def box(first, last):
        head(page, first).hover()  # Which also waits until it is drawn, and not covered.
        start = node(page, first).bounding_box()
        page.mouse.move(start["x"] - 10, start["y"] + start["height"] + 10)
        page.keyboard.down("Shift")
        page.mouse.down()
        page.mouse.move(*middle(head(page, last)), steps=3)
        page.mouse.up()
        page.keyboard.up("Shift")

    box("a", "b")
    press(page, "Group")
    box("a", "c")
    expect(page.locator(".react-flow__node.selected")).to_have_count(3)
    press(page, "Group")
    before = saved(page, person, path, lambda flow: len(flow["groups"]) == 2)
    assert nesting(before) == {"a": "group", "b": "group", "c": "group_2", "group": "group_2", "group_2": None}
    look(page, "canvas-groups")

    page.keyboard.press("Escape")
    for group, moved in (("group", "ab"), ("group_2", "abc")):
        drag(page, node(page, f"group:{group}").locator(".canvas-frame-head > svg"), (0, 90))
        after = saved(page, person, path, before.__ne__)
        assert [each["id"] for each in after["nodes"] if each not in before["nodes"]] == list(moved)
        before = after
    node(page, "group:group").get_by_role("button", name="Ungroup").click()
    after = saved(page, person, path, before.__ne__)
    assert nesting(after) == {"a": "group_2", "b": "group_2", "c": "group_2", "group_2": None}


def test_a_wide_flow_grows_to_the_right_and_the_view_finds_a_node_that_waits(studio):
    person = studio.person()
    path = f"/flows/{created(person)}"
    page = studio.open(person, path)
    palette, overview = page.get_by_role("complementary", name="Components"), page.locator(".canvas-overview")
    for title in ["Chat input", "Agent", "Chat output"]:
        palette.get_by_text(title, exact=True).click()
    (x, y), *others = (each["at"] for each in saved(page, person, path, lambda flow: flow["nodes"][2:])["nodes"])
    assert others == [[x + 360, y], [x + 720, y]]
    expect(overview).to_have_count(0)

    person.http.put("/secrets/OPENAI_API_KEY", json={"value": "a key for the test"}).raise_for_status()
    nodes = [
        {"id": "ask", "type": "chat_input", "at": [0, 0]},
        {"id": "review", "type": "human_input", "at": [2000, 0], "values": {"question": "Go on?"}},
        {"id": "agent", "type": "agent", "at": [2400, 0], "values": {"model": "openai:gpt-5.4-mini"}},
    ]
    wide = created(person, nodes, "ask.message > review.subject", "review.answer > agent.input")
    page.goto(f"/#/flows/{wide}")
    expect(node(page, "agent")).to_contain_text("gpt-5.4-mini · agent")
    expect(overview).to_be_visible()
    expect(node(page, "review")).not_to_be_in_viewport()
    page.get_by_role("button", name="Playground", exact=True).click()
    page.get_by_placeholder("Write to your flow").fill("Hello")
    page.get_by_role("button", name="Send").click()
    expect(node(page, "review")).to_be_in_viewport(ratio=0.99)
    look(page, "canvas-waiting")


def test_a_broken_flow_is_drawn_whole_and_a_viewer_cannot_change_it(studio):
    owner, viewer = studio.person(), studio.person()
    held = {"original": "Astra DB", "inputs": {'say "hi"': "text"}}
    nodes = [
        {"id": "about", "type": "note", "values": {"text": "# Read me\n<b>plain</b>"}},
        {"id": "odd", "type": "from_an_extension"},
        {"id": "old", "type": "placeholder", "values": held},
        {"id": "ask", "type": "chat_input"},
    ]
    edges = ["ask.gone > odd.in", 'odd.out > old.say "hi"', "nowhere.text > odd.in"]
    path = f"/flows/{created(owner, nodes, *edges)}"
    shares = [{"audience": f"user:{viewer.id}", "level": "view"}]
    owner.http.put(f"{path}/shares", json={"shares": shares}).raise_for_status()

    page = studio.open(viewer, path)
    expect(page.get_by_role("group", name="Edge from")).to_have_count(3)
    expect(page.get_by_text("No such output")).to_have_count(1)
    expect(node(page, "odd")).to_contain_text("There is no component 'from_an_extension'")
    expect(node(page, "nowhere")).to_contain_text("Missing node")
    expect(node(page, "about")).to_contain_text("<b>plain</b>")
    expect(page.get_by_role("complementary", name="Components")).to_have_count(0)
    head(page, "ask").click()
    page.keyboard.press("Delete")
    expect(page.get_by_role("complementary", name="Details")).to_be_visible()
    expect(head(page, "ask")).to_have_text("Chat input")
    look(page, "canvas-broken")
