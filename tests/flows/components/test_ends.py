import json

import pytest

from lockgate.flows import InvalidFlow, check

from support.flows import compiled, flow_of, host_of


def shown(type, output, **values):
    return flow_of(f"n.{output} > out.input", n=(type, values), out="text_output")


def test_a_chat_inputs_text_stands_in_for_a_message():
    app = compiled(shown("chat_input", "message", text="Typed"))
    assert (app.run().output, app.run("Sent").output) == ("Typed", "Sent")


def test_a_text_input_can_be_tweaked_and_a_text_output_stays_out_of_the_chat():
    run = compiled(shown("text_input", "text", text="Typed")).run(tweaks={"n": {"text": "Given"}})
    assert (run.outputs, list(run.messages)) == ({"out": "Given"}, [])


@pytest.mark.parametrize(
    ("payload", "data"), [(None, {"a": 1}), ({}, {}), ([1], {"rows": [1]}), ("hi", {"text": "hi"})]
)
def test_a_webhook_gives_its_payload_as_data_or_else_its_sample(payload, data):
    assert json.loads(compiled(shown("webhook", "data", sample={"a": 1})).run(payload=payload).output) == data


def test_a_schedule_gives_the_time_in_its_zone():
    assert "+09:00" in compiled(shown("schedule", "time", cron="0 9 * * *", timezone="Asia/Tokyo")).run().output


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"cron": "daily"}, "needs five fields"),
        ({"cron": "99 9 * * *"}, "schedule is not valid"),
        ({"cron": "0 9 * * *", "timezone": "Mars/Base"}, "no time zone"),
    ],
)
def test_a_wrong_schedule_is_found_before_a_server_takes_it(values, words):
    assert words in str(check(shown("schedule", "time", **values), host=host_of(is_shared=True))[0])


def test_a_note_is_no_part_of_a_run_and_a_placeholder_stops_one():
    flow = shown("text_input", "text", text="Hi")
    note, held = flow_of(note="note", old=("placeholder", {"original": "Mailer", "source": "1 / 0"})).nodes
    assert check(flow.but(nodes=[*flow.nodes, note]), host=host_of()) == []
    with pytest.raises(InvalidFlow, match=r"old: It is a placeholder for Mailer\. Replace it"):
        compiled(flow.but(nodes=[*flow.nodes, held]))
