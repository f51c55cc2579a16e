"""A server's parts in the test's own process, where the test is the clock and the worker."""

from lockgate import User
from lockgate.journal.leases import process_name
from lockgate.server.project import describe
from lockgate.server.running import admission
from lockgate.server.running.attempt import Attempt
from lockgate.server.running.orders import Start
from lockgate.server.settings import ServerSettings
from lockgate.server.site import Site

from support.serving import OPERATOR, TARGETS

USER = User("u1", ["runner"])


class Bench(Site):
    """A site with one user."""

    def __init__(self, journal, targets=TARGETS, **settings):
        super().__init__(journal, describe(targets), ServerSettings(**settings))
        self.accounts.add(USER, by=OPERATOR)

    def submit(self, graph, input=None, *, thread="t1", command=None, **fields):
        order = admission.order_for(self.assistants.get(graph, USER), **fields)
        return admission.submit(
            self, self.accounts.get(USER), thread, graph, order, Start(input, command), if_missing="create"
        )

    def claim(self, id, worker=None):
        return Attempt(self, self.runs.claim(id, worker or process_name()), lambda: None)

    def work(self):
        """Carry out all that is on offer. Gives those runs as they ended."""
        ended = []
        while offered := self.runs.offered(self.graphs, 1):
            self.claim(offered[0]).carry_out()
            ended.append(self.runs.find(offered[0]))
        return ended

    def values(self, graph, thread="t1"):
        return self.targets[graph].graph.get_state({"configurable": {"thread_id": thread}}, user=USER).values
