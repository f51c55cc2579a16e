"""The web app. It says who is calling; the gate decides what their agent may do."""

import os
from typing import Annotated, Any

from fastapi import Body, Depends, FastAPI, HTTPException, Path
from fastapi.responses import JSONResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from lockgate import Approve, InvalidAnswer, Model, Reject, Run, ThreadBusy, ThreadNotFound, User

from .bot import support_agent
from .shop import Shop

Chat = Annotated[str, Path(pattern=r"^[A-Za-z0-9_-]{1,64}$")]


def create_app(model: Model | str | None = None, shop: Shop | None = None) -> FastAPI:
    """Build the app. The model's name defaults to the variable SUPPORT_MODEL."""
    app, shop = FastAPI(title="Support"), shop or Shop()
    agent = support_agent(model or os.environ["SUPPORT_MODEL"])

    def signed_in_as(role: str) -> Any:
        def check(bearer: Annotated[HTTPAuthorizationCredentials, Depends(HTTPBearer())]) -> User:
            if (user := shop.authenticate(bearer.credentials)) is None:
                raise HTTPException(401, "Unknown token.", {"WWW-Authenticate": "Bearer"})
            if role not in user.roles:
                raise HTTPException(403, f"This needs the role {role}.")
            return user

        return Depends(check)

    Customer = Annotated[User, signed_in_as("customer")]
    Staff = Annotated[User, signed_in_as("support")]

    @app.post("/chats/{chat}")
    def say(chat: Chat, text: Annotated[str, Body(embed=True, min_length=1, max_length=4000)], user: Customer):
        run = agent.run(text, thread=chat, user=user, context=shop, on_busy="wait")
        return {"reply": run.output, **progress(run)}

    @app.get("/chats/{chat}")
    def read(chat: Chat, user: Customer):
        run = agent.get(chat, user=user)
        said = [m for m in run.messages if m.role != "tool" and m.content]
        return {"messages": [{"from": m.name or m.role, "text": m.content} for m in said], **progress(run)}

    @app.get("/approvals")
    def waiting(staff: Staff):
        requests = agent.journal.pending(by=staff)
        return [{"id": r.id, "customer": r.owner.id, "refund": r.preview} for r in requests if r.kind == "approval"]

    @app.post("/approvals/{id}", status_code=204)
    def answer(id: str, approve: Annotated[bool, Body()], staff: Staff, reason: Annotated[str, Body()] = "") -> None:
        request = agent.journal.answer(id, Approve() if approve else Reject(reason), by=staff)
        # The refund runs as the customer. The run holds their conversation, so staff are not given it.
        agent.resume(request.thread, user=request.owner, context=shop, on_busy="wait")

    for error, status in {ThreadNotFound: 404, InvalidAnswer: 404, ThreadBusy: 409}.items():
        app.add_exception_handler(error, lambda _, e, status=status: JSONResponse({"detail": str(e)}, status))
    return app


def progress(run: Run) -> dict[str, Any]:
    """How a conversation stands."""
    return {"status": run.status, "waiting_for_staff": [request.preview for request in run.pending]}
