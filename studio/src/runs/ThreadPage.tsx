import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { ArrowLeft, Lock, Workflow } from "lucide-react";
import { useState } from "react";
import { useHashLocation } from "wouter/use-hash-location";
import { api, hasStatus, http, messageOf, type Schemas } from "../api/client";
import { Sources } from "../approvals/Sources";
import { flowPath } from "../shell/paths";
import { useMe } from "../shell/session";
import { Empty, Failure, LinkButton, Loading, Notice, Page, visible } from "../ui";
import { Graph } from "./Graph";
import { hasMore, Pager } from "./Pager";
import { Spend } from "./Spend";
import { Stop } from "./Stop";
import { type Thread, titleOf } from "./steps";
import { Timeline } from "./Timeline";
import { Waiting } from "./Waiting";
import "./runs.css";

const PER_PAGE = 10;

export default function ThreadPage() {
  // The router's own parameter is only partly decoded, so "%23" in it could be "#" or itself.
  const id = decodeURIComponent(useHashLocation()[0].split("/")[2] ?? "");
  return <Steps key={id} id={id} />;
}

const isRefusal = (error: unknown) => hasStatus(error, 403, 404);

function Steps({ id }: { id: string }) {
  const [page, setPage] = useState(0);
  const { data, error, refetch } = useQuery({
    queryKey: ["get", "/threads/{thread_id}/steps", id, page],
    queryFn: async ({ signal }) => {
      const params = { path: { thread_id: id }, query: { limit: PER_PAGE, offset: page * PER_PAGE } };
      const { data, response } = await http.GET("/threads/{thread_id}/steps", { params, signal });
      return data && { ...data, hasMore: hasMore(response) };
    },
    placeholderData: keepPreviousData,
    refetchInterval: ({ state }) => !isRefusal(state.error) && (state.data?.status === "busy" ? 700 : 4000),
  });
  if (data && !isRefusal(error)) return <Shown id={id} told={data} error={error} page={page} onPage={setPage} />;
  return (
    <Page title="Thread">
      {isRefusal(error) ? (
        <Empty
          title="You cannot see this thread"
          icon={Lock}
          action={<LinkButton href="/runs">See your runs</LinkButton>}
        >
          {messageOf(error)}
        </Empty>
      ) : error ? (
        <Failure error={error} onRetry={refetch} />
      ) : (
        <Loading what="the thread" />
      )}
    </Page>
  );
}

type Props = {
  id: string;
  told: Schemas["ThreadSteps"] & { hasMore: boolean };
  error: unknown;
  page: number;
  onPage: (page: number) => void;
};

function Shown({ id, told, error, page, onPage }: Props) {
  // Until the user chooses, the newest step is selected, so that the page follows a run as it goes.
  const [choice, setChoice] = useState<{ run: string; task?: string }>();
  // What a fork rejects is still listed until its run starts.
  const [forks, setForks] = useState({ count: 0, rejected: new Set<string>() });
  const chosen = told.runs.find(({ run_id }) => run_id === choice?.run);
  const run = chosen ?? told.runs.at(-1);
  const step = chosen ? chosen.steps.find(({ task_id }) => task_id === choice?.task) : run?.steps.at(-1);
  const params = { path: { thread_id: id }, query: { run_id: run?.run_id } };
  const options = { enabled: !!run, placeholderData: keepPreviousData, staleTime: Number.POSITIVE_INFINITY };
  const { data: graph, error: undrawn } = api.useQuery("get", "/threads/{thread_id}/graph", { params }, options);
  const thread: Thread = {
    id,
    isFlow: graph?.kind === "flow",
    isBusy: told.status === "busy",
    canFork: told.can_fork && !!graph,
    nameOf: (node) => titleOf(node, graph?.nodes ?? []),
    onForked: () => {
      setChoice(undefined);
      setForks({ count: forks.count + 1, rejected: new Set(told.requests.map((request) => request.id)) });
      onPage(0);
    },
  };
  const mayStop = useMe().can("run") && (thread.isBusy || told.requests.some(({ kind }) => kind === "approval"));
  const actions = (
    <div className="row wrap">
      <LinkButton href="/runs" variant="quiet" icon={ArrowLeft}>
        All runs
      </LinkButton>
      {graph?.flow_id && (
        <LinkButton href={flowPath(graph.flow_id)} icon={Workflow}>
          Open the flow
        </LinkButton>
      )}
      {mayStop && <Stop id={id} />}
    </div>
  );
  const about = `Thread ${visible(id)}${graph?.version ? ` · version ${graph.version} of the flow` : ""}`;
  return (
    <div className="run-page">
      <Page title={visible(graph?.name ?? "Thread")} about={about} actions={actions}>
        {run ? (
          <div className="run-columns">
            <div className="stack">
              <Waiting
                key={forks.count}
                requests={told.requests.filter((request) => !forks.rejected.has(request.id))}
              />
              {!!error && <Notice tone="warning">This may be out of date. {messageOf(error)}</Notice>}
              {[...told.runs].reverse().map((one) => (
                <Timeline
                  key={one.run_id}
                  thread={thread}
                  run={one}
                  selected={step}
                  onSelect={(next) => setChoice({ run: one.run_id, task: next?.task_id })}
                />
              ))}
              <Pager page={page} hasMore={told.hasMore} onChange={onPage} />
            </div>
            <div className="run-side stack">
              {graph && (
                <Graph
                  graph={graph}
                  steps={run.steps}
                  lit={step?.node}
                  onSelect={(next) => setChoice({ run: run.run_id, task: next.task_id })}
                />
              )}
              {!!undrawn && <Notice tone="warning">{messageOf(undrawn)}</Notice>}
              <section className="card stack" aria-label="Limits and labels">
                <h2>Spent by the selected run</h2>
                <Spend run={run} />
                <h2>Sources read by then</h2>
                <Sources read={run} />
              </section>
            </div>
          </div>
        ) : (
          <Empty title={thread.isBusy ? "Its run is about to start" : "It has not run yet"}>
            Its steps appear here as they happen.
          </Empty>
        )}
      </Page>
    </div>
  );
}
