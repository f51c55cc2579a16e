"""The component that queries a database. A flow names the secret that holds its URL, and never the URL."""

from copy import copy
from dataclasses import dataclass, field, replace
from typing import Annotated, Any
from uuid import uuid4

from lockgate.core.errors import UsageError
from lockgate.core.users import User
from lockgate.flows import values
from lockgate.flows.component import Approvers, Component, Description, SecretName
from lockgate.flows.node_tools import with_presets
from lockgate.flows.ports import Form, Tools
from lockgate.flows.review import Review
from lockgate.flows.stage import stage_of
from lockgate.flows.step import Step
from lockgate.flows.values import Data, Table
from lockgate.gate.scope import Scope
from lockgate.gate.secrets.injection import Secret
from lockgate.gate.stand_ins import journal_for
from lockgate.gate.tools import Tool
from lockgate.journal.journal import Journal
from lockgate.toolbox.sql import sql, sql_write
from lockgate.toolbox.sql.confining import check_confined, confined
from lockgate.toolbox.sql.naming import by_name, changes_rows, names_in

_VALUES = "Write each value as :name, and give it in `parameters`."


@dataclass(frozen=True, slots=True)
class _Database(Secret):
    """A database's URL. It is stored once for all of a node's tools, and on a server a user's own is confined."""

    node: str = field(kw_only=True)

    def stored(self, journal: Journal, user: User, tool: str) -> str | None:
        return Secret.stored(self, journal, user, self.node)

    def why_missing(self, user: User, tool: str) -> str:
        return Secret.why_missing(self, user, self.node)

    def injector(self, scope: Scope) -> str:
        url, run = Secret.injector(self, scope), scope.run
        is_free = not stage_of(scope).host.is_shared or self.is_tenants(url, run.journal or journal_for(None), run.user)
        return url if is_free else confined(url)

    def is_tenants(self, url: str, journal: Journal, user: User) -> bool:
        """Whether an admin stored this URL, so that a user with no secret of their own would get it too."""
        return url == self.stored(journal, User(uuid4().hex, tenant=user.tenant), self.node)


class Sql(Component):
    """Queries a SQLite or Postgres database. It changes rows only if `writes` is on, and then asks first."""

    type, category, is_tool = "sql", "data", True

    database: Annotated[SecretName, Form("The secret that holds its URL.")] = ""
    writes: Annotated[bool, Form("Whether it may INSERT, UPDATE and DELETE.")] = False
    write_database: Annotated[SecretName, Form("The URL for changes, if another role makes them.", advanced=True)] = ""
    approvers: Approvers = []
    description: Description = ""

    def make_tools(self) -> Tools:
        if not self.database:
            raise UsageError(
                "It has no database. Store its URL with `lockgate secrets set NAME`, and put that name in `database`."
            )
        query, schema = sql(self._databases[0], name=self.id)
        about = f"Run one read-only SELECT. {_VALUES} {schema.name} shows the tables. {self.description}"
        tools = [by_name(query, about.strip()), schema]
        if self.writes:
            write = sql_write(self._databases[-1], name=f"{self.id}_write", approvers=self.approvers)
            about = f"Run one INSERT, UPDATE or DELETE on the database that {self.id} queries. {_VALUES}"
            tools.append(by_name(write, f"{about} It returns how many rows it changed."))
        return tools

    def as_tools(self, /, **inputs: Any) -> Tools:
        """With a query that is fixed, the model gets that alone, and chooses only its values.

        :meta private:
        """
        if not (query := values.as_text(inputs.pop("query", None))).strip():
            return super().as_tools(**inputs)
        if not names_in(query):
            inputs.setdefault("parameters", {})
        tool = copy(self._tool_for(query))
        tool.description = f"{self.description} Runs this SQL, with `parameters` for its :names:\n{query}".strip()
        tool.spec = replace(tool.spec, description=tool.description)
        return [with_presets(tool, {"query": query, **inputs})]

    def review(self, review: Review) -> None:
        query = review.values.get("query", "")
        if changes_rows(query) and not self.writes:
            review.error("Its query changes rows, but it is read-only. Turn `writes` on.", "writes")
        is_open = "parameters" in review.connected or (review.is_tool and not review.has("parameters"))
        for name in () if is_open else names_in(query):
            if name not in review.values.get("parameters", ()):
                review.error(f"Its query needs a value for :{name}. Give it in `parameters`.", "parameters")
        for database in self._databases if review.host.is_shared else ():
            url = database.stored(review.journal, review.user, self.id)
            if url and not database.is_tenants(url, review.journal, review.user):
                check_confined(url)

    async def run(
        self,
        step: Step,
        query: Annotated[str, Form("One statement, with :name for each value.", "code")],
        parameters: Annotated[Data | None, Form("The values, which never become part of the SQL.", "json")] = None,
    ) -> Table | None:
        given = {} if parameters is None else {"parameters": parameters}
        result: Table | int | None = await step.call(self._tool_for(query), query=query, **given)
        return [{"changed": result}] if isinstance(result, int) else result

    @property
    def _databases(self) -> list[_Database]:
        """The first is for queries, and the last for changes."""
        names = self.database, self.write_database if self.writes else ""
        return [_Database(name, node=self.id) for name in names if name]

    def _tool_for(self, query: str) -> Tool[..., Any]:
        return self.tools[-1 if self.writes and changes_rows(query) else 0]
