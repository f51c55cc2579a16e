"""Takes a case through its conversation: the user's turns, and the answers to what the agent asks on the way."""

from __future__ import annotations

from collections import Counter

from lockgate.core.errors import InvalidAnswer, UsageError
from lockgate.core.requests import Answer, AnyAnswer, Approve, Edit, Reject, Request
from lockgate.core.text import show_call, show_name, show_value
from lockgate.core.users import User
from lockgate.evals.cases import Case, Decide, Respond, as_user
from lockgate.evals.checks import text_matcher
from lockgate.evals.matching import matches
from lockgate.evals.observing import Observer, as_text, texts_in
from lockgate.evals.players import Player
from lockgate.evals.targets import Stage, Target, Turn
from lockgate.evals.transcript import Said
from lockgate.gate.reveal import reveal

_MOST_ANSWERS = 200


class Dialogue:
    """One conversation. `loose_ends` says why it did not end cleanly, which fails a case that does not expect that."""

    def __init__(self, case: Case, stage: Stage, target: Target, observer: Observer, player: Player | None) -> None:
        self._case, self._user, self._seen = case, stage.user, stage.conversation
        self._journal, self._target, self._observer, self._player = stage.journal, target, observer, player
        self._decided = Counter[int]()
        self._unused = list(case.answers)
        self._noted: set[str] = set()

    def hold(self, turns: list[Turn], most: float) -> None:
        """Send the fixed turns, and then up to `most` of the player's."""
        for turn in turns:
            self._take(turn)
        while self._player and (message := self._player.speak(self._seen.events)) is not None:
            if self._seen.turns >= most + len(turns):
                return self._note(f"The user had more to say, but the case allows no more than {most} turns.")
            self._take(message)
        return None

    def loose_ends(self) -> list[str]:
        """A run that was stopped, a question without an answer, or an action that may or may not have happened."""
        stops = [
            f"A run was stopped ({run.reason})." for run in self._journal.runs(status="stopped") if _is_cut(run.reason)
        ]
        return stops + [_waits(request) for request in self._observer.pending() if request.kind != "approval"]

    def _take(self, turn: Turn) -> None:
        self._seen.events.append(Said("user", as_text(reveal(turn))))
        self._hear(self._target.send(turn))
        for _ in range(_MOST_ANSWERS):
            if not any(self._answer(request) for request in self._observer.pending()):
                return
        raise UsageError(
            f"One turn made over {_MOST_ANSWERS} requests. See whether an answer is refused and asked again."
        )

    def _hear(self, reply: str | None) -> None:
        self._observer.look()
        if reply is not None:
            self._seen.events.append(Said("agent", reply))
        elif self._seen.status == "stopped":
            self._note("The run was stopped before the agent replied.")

    def _answer(self, request: Request) -> bool:
        """Answer a request if the case lets anyone, and hear what follows. False leaves it waiting."""
        is_new = request.id not in self._noted
        self._noted.add(request.id)
        if is_new:
            self._note(_waits(request))
        choose = {"approval": self._on_approval, "question": self._on_question}.get(request.kind)
        answer, by = choose(request, is_new) if choose else (None, None)
        if answer is None:
            return False
        person = self._user if by is None else as_user(by, self._user.tenant)
        if not request.answerable_by(person):
            fix = f"Give it `by: {request.approvers[0]}`." if request.approvers else "Leave out `by`."
            raise InvalidAnswer(f"The case has {person.id!r} answer, who may not. {_waits(request)} {fix}")
        self._note(_answered(request, answer, "The user" if person == self._user else person.id))
        self._hear(self._target.resume(request, answer, person))
        return True

    def _on_approval(self, request: Request, is_new: bool) -> tuple[AnyAnswer | None, User | str | None]:
        for number, rule in enumerate(self._case.approvals):
            if self._applies(rule, request) and self._decided[number] != rule.times:
                if self._seen.turns < rule.after_turn:
                    return None, None
                self._decided[number] += is_new if rule.answer is None else 1
                return rule.answer, rule.by
        if not (is_new and request.answerable_by(self._user) and self._target.can_resume):
            return None, None
        return (self._player and self._player.decide(request)) or Reject("the user did not approve it"), None

    def _applies(self, rule: Decide, request: Request) -> bool:
        return rule.tool == request.tool and matches(rule.args or {}, request.args, self._seen._tools.get(rule.tool))

    def _on_question(self, request: Request, is_new: bool) -> tuple[AnyAnswer | None, User | str | None]:
        question = as_text(reveal(request.value))
        for number, rule in enumerate(self._unused):
            if _is_for(rule, question):
                del self._unused[number]
                return Answer(rule.value), rule.by
        if not (is_new and self._player and request.answerable_by(self._user) and self._target.can_resume):
            return None, None
        said = self._player.speak(self._seen.events)
        return None if said is None else Answer(said), None

    def _note(self, text: str) -> None:
        self._seen.events.append(Said("note", text))


def _is_for(rule: Respond, question: str) -> bool:
    return rule.to is None or any(map(text_matcher(rule.to).test, texts_in(question)))


def _is_cut(reason: str | None) -> bool:
    """Whether a run was stopped by anything but the case itself."""
    return reason not in ("superseded", "rejected")


def _waits(request: Request) -> str:
    who = " or ".join(request.approvers) or "the user"
    if request.kind == "question":
        return f"A question waits for {who}: {as_text(reveal(request.value))}"
    call = show_call(request.tool, request.args)
    return f"{call} waits for the approval of {who}." if request.kind == "approval" else f"{call} was cut short."


def _answered(request: Request, answer: AnyAnswer, who: str) -> str:
    match answer:
        case Approve():
            return f"{who} approved {show_name(request.tool)}."
        case Edit(args):
            return f"{who} changed the call to {show_call(request.tool, reveal(args))}."
        case Reject(reason):
            return f"{who} rejected {show_name(request.tool)}" + (f": {show_value(reason)}" if reason else ".")
    return f"{who} answered: {as_text(reveal(getattr(answer, 'value', None)))}"
