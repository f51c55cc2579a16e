"""A tool runs only on valid arguments, and the model is told what was wrong with any others."""

from datetime import date
from decimal import Decimal
from functools import partial
from typing import Annotated, Literal

import pydantic
import pytest
from agent.office import approve_all, asked, results, scripted

from lockgate import AtMost, Context, Message, Secret, To, ToolCall, ToolNode, UsageError, User, tool
from lockgate.testing import call


class Order(pydantic.BaseModel):
    count: Annotated[int, pydantic.Field(gt=0)]


class Login(pydantic.BaseModel):
    password: pydantic.SecretStr
    host: str = pydantic.Field(exclude=True)


@tool(effect="read")
def book(day: date, price: Decimal, size: Literal["S", "L"] = "S") -> str:
    """Book a table."""
    return repr((day, price, size))


def answer_to(drive, tool, tool_call):
    run = drive(scripted(tool_call, "Done.", tools=[tool])).run("Go")
    assert run.status == "done"
    return run.messages[-2]


def test_arguments_arrive_as_their_annotated_types(drive):
    answer = answer_to(drive, book, call("book", day="2030-01-02", price="9.10"))
    assert (answer.content, answer.error) == ("(datetime.date(2030, 1, 2), Decimal('9.10'), 'S')", False)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ('{"price": 1}', "day: Field required"),
        ('{"day": "soon", "price": 1}', "day: Input should be a valid date"),
        ('{"day": "2030-01-02", "price": 1, "size": "XL"}', "size: Input should be 'S' or 'L'"),
        ('{"day": "2030-01-02", "price": 1, "vip": true}', "vip: Extra inputs are not permitted"),
        ('{"day": "2030-01-02", "price": "Infinity"}', "price: Input should be a finite number"),
        ('{"day": "2030-01-02", "price": NaN}', "NaN is not a JSON number"),
        ('{"day": "2030-', "not a valid JSON object"),
        ("[1, 2]", "not an object"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
    ],
)
def test_invalid_arguments_are_explained_and_do_not_run(drive, arguments, words):
    answer = answer_to(drive, book, ToolCall("book", arguments))
    assert answer.error
    assert words in answer.content
    assert "It did not run." in answer.content


def test_an_unknown_tool_is_answered_with_the_nearest_name(drive):
    assert answer_to(drive, book, call("books")).content == (
        "There is no tool 'books'. The tools are: book. Did you mean 'book'?"
    )


def test_a_call_cut_off_before_its_arguments_does_not_run_on_defaults(drive, office):
    cut = Message("assistant", "", (ToolCall("inbox", "", "c1"),), incomplete=True)
    assert "cut off" in results(drive(office.agent(cut, "Done.")).run("Go"))[0]
    assert office.did == []


def test_nobody_is_asked_about_an_invalid_call_and_its_correction_is_a_new_call(drive, office):
    run = drive(office.agent(call("mail", to=7), call("mail", to="ada"))).run("Go")
    assert ([request.args for request in run.pending], office.did) == ([{"to": "ada"}], [])


@pytest.mark.parametrize("schema", [Order, Order.model_json_schema()], ids=["Pydantic", "JSON Schema"])
def test_a_schema_stands_in_for_annotations(drive, schema):
    made = tool(lambda **args: args, name="order", schema=schema, effect="read")
    assert answer_to(drive, made, call("order", count=2)).content == '{"count":2}'
    assert "invalid (count: " in answer_to(drive, made, call("order", count=0)).content


def test_the_model_cannot_set_what_a_partial_or_a_schema_left_out(drive):
    def query(text: str, table: str = "public") -> str:
        return table

    bound = tool(partial(query, table="mine"), effect="read")
    narrowed = tool(query, schema={"properties": {"text": {"type": "string"}}}, effect="read")
    for made in (bound, narrowed):
        assert list(made.spec.parameters["properties"]) == ["text"]
        assert "table: no such argument" in answer_to(drive, made, call("query", text="x", table="staff")).content


def test_the_context_is_injected_and_the_model_can_neither_see_nor_set_it(drive):
    seen = []

    @tool(effect="read")
    def whoami(ctx: Context[dict]) -> None:
        seen.append((ctx.deps, ctx.user, ctx.thread))

    ada = User("ada", ["staff"])
    agent = scripted(call("whoami", ctx={"user": "root"}), "Done.", tools=[whoami])
    drive(agent).run("Go", thread="t", user=ada, context={"shop": 1})
    assert (seen, whoami.spec.parameters["properties"]) == ([({"shop": 1}, ada, "t")], {})


def test_an_approver_sees_what_a_serialiser_would_mask(drive):
    @tool(effect="send")
    def sign_in(login: Login) -> None: ...

    login = {"password": "hunter2", "host": "example.com"}
    (request,) = drive(scripted(call("sign_in", login=login), tools=[sign_in])).run("Go").pending
    assert request.args == {"login": login}


def test_an_approver_sees_the_value_that_the_tool_will_get(drive):
    @tool(effect="send")
    def pay(amount: int) -> int:
        return amount

    agent = drive(scripted(ToolCall("pay", '{"amount": 1, "amount": "900"}'), "Done.", tools=[pay]))
    run = agent.run("Go")
    assert run.pending[0].args == {"amount": 900}
    assert results(agent.resume(run.thread, approve_all(run))) == ["900"]


@pytest.mark.parametrize("schema", [None, {"properties": {"value": {}}}], ids=["annotations", "JSON Schema"])
@pytest.mark.parametrize("value", ['"\\ud800"', '"\ud800"', '"\\u0000"', "9" * 40, "1e999"], ids=ascii)
def test_no_odd_value_from_a_model_ends_the_run(drive, journal, schema, value):
    echo = tool(lambda value: value, name="echo", schema=schema, effect="send")
    agent = drive(scripted(ToolCall("echo", f'{{"value": {value}}}'), "Done.", tools=[echo]))
    run = agent.run("Go")
    run = agent.resume(run.thread, approve_all(run))
    assert (run.status, len(results(run)), asked(run)) == ("done", 1, [])
    assert agent.get(run.thread).messages == run.messages


@pytest.mark.parametrize("fails", [False, True])
def test_an_undecodable_file_name_in_a_result_or_an_error_reaches_the_model(drive, fails):
    name = b"caf\xe9".decode(errors="surrogateescape")

    @tool(effect="write")
    def touch() -> list[str]:
        if fails:
            raise ValueError(name)
        return [name]

    answer = answer_to(drive, touch, call("touch"))
    assert ("caf" in answer.content, answer.error) == (True, fails)


def test_a_tool_describes_itself():
    @tool(effect="send")
    def mail(to: To[list[str]], body: str) -> None: ...

    assert (book.spec.name, book.spec.description) == ("book", "Book a table.")
    assert book.spec.parameters["required"] == ["day", "price"]
    assert mail.parameters.destinations == ("to",)


def plain(text: str): ...
def generator():
    yield


def variadic(*texts: str): ...
def opaque(thing: UsageError): ...


@pytest.mark.parametrize(
    ("fn", "options", "words"),
    [
        (plain, {"effect": "sned"}, "Did you mean 'send'"),
        (plain, {"name": "two words"}, "cannot name a tool"),
        (plain, {"trusted": "false"}, "Write True or False"),
        (plain, {"timeout": 0}, "seconds above 0"),
        (plain, {"approvers": "support"}, "Write 'role:NAME' or 'user:ID'"),
        (plain, {"to": "url"}, "no argument 'url'"),
        (plain, {"preview": "text"}, "must be a function"),
        (plain, {"schema": {"type": "nothing"}}, "cannot be used"),
        (plain, {"schema": int}, "a Pydantic model or a JSON Schema"),
        ("read", {}, r"Write @tool\(effect=...\)"),
        (generator, {}, "is a generator"),
        (variadic, {}, "Name each parameter"),
        (opaque, {}, "cannot write as JSON"),
    ],
)
def test_a_declaration_that_cannot_work_is_refused_with_the_fix(fn, options, words):
    with pytest.raises(UsageError, match=words):
        scripted("Hi.", tools=[tool(fn, **options)])


def as_default(amount: int = AtMost(50)):
    pass


def secret_as_default(key: str = Secret("smtp")):
    pass


def not_called(amount: Annotated[int, AtMost]):
    pass


@pytest.mark.parametrize("fn", [as_default, secret_as_default, not_called])
def test_a_guard_that_is_written_where_it_does_nothing_is_refused(fn):
    with pytest.raises(UsageError, match=r"(AtMost|Secret)\(\.\.\.\)"):
        ToolNode([tool(fn, effect="read")])


def test_an_undo_that_takes_an_unknown_argument_is_refused():
    with pytest.raises(UsageError, match="Did you mean 'text'"):
        ToolNode([tool(lambda text: None, name="pin", effect="write", undo=lambda txt: None)])
