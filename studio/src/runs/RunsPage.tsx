import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { History } from "lucide-react";
import { useState } from "react";
import { Link } from "react-aria-components";
import { http, type Schemas } from "../api/client";
import { useSeen } from "../approvals/seen";
import { useFlows } from "../home/library";
import { threadPath } from "../shell/paths";
import {
  Badge,
  Button,
  type Column,
  Empty,
  LinkButton,
  Loaded,
  Page,
  Select,
  type Standing,
  Status,
  Table,
  visible,
  When,
} from "../ui";
import { hasMore, Pager } from "./Pager";
import "./runs.css";

type Summary = Schemas["ThreadSummary"];
type Filter = { graph: string; status: Summary["status"] | ""; page: number };

const PER_PAGE = 25;
const ALL: Filter = { graph: "", status: "", page: 0 };
const STATUSES = [
  { value: "", label: "Any status" },
  { value: "busy", label: "Running" },
  { value: "interrupted", label: "Waiting" },
  { value: "error", label: "Failed" },
  { value: "idle", label: "Finished" },
] as const;

function standingOf({ status, latest_run }: Summary): Standing {
  if (status === "busy") return "running";
  if (status === "error") return "failed";
  if (latest_run?.status === "interrupted" || latest_run?.status === "timeout") return "stopped";
  return status === "interrupted" ? "waiting" : "done";
}

const COLUMNS: Column<Summary>[] = [
  {
    title: "Thread",
    cell: ({ thread_id, name, opening }) => (
      <Link className="runs-link" href={threadPath(thread_id)}>
        <strong>{visible(name)}</strong>
        <span className="muted">{visible(opening || thread_id)}</span>
      </Link>
    ),
  },
  { title: "Status", cell: (thread) => (thread.graph ? <Status status={standingOf(thread)} /> : <Badge>New</Badge>) },
  { title: "Last used", isNumber: true, cell: ({ updated_at }) => <When time={updated_at} /> },
];

export default function RunsPage() {
  const [filter, setFilter] = useState(ALL);
  const threads = useQuery({
    queryKey: ["get", "/threads", filter],
    queryFn: async ({ signal }) => {
      const { graph, status, page } = filter;
      const query = { graph: graph || null, status: status || null, limit: PER_PAGE, offset: page * PER_PAGE };
      const { data = [], response } = await http.GET("/threads", { params: { query }, signal });
      return { rows: data, hasMore: hasMore(response) };
    },
    placeholderData: keepPreviousData,
    refetchInterval: 5000,
  });
  const graphs = useGraphs(threads.data?.rows ?? []);
  const filters = (
    <div className="runs-filters">
      <Select
        label="Flow or graph"
        hideLabel
        options={graphs}
        value={filter.graph}
        onChange={(graph) => setFilter({ ...filter, graph, page: 0 })}
      />
      <Select
        label="Status"
        hideLabel
        options={STATUSES}
        value={filter.status}
        onChange={(status) => setFilter({ ...filter, status, page: 0 })}
      />
    </div>
  );
  const nothing =
    filter.graph || filter.status || filter.page ? (
      <Empty title="No run matches" action={<Button onPress={() => setFilter(ALL)}>Show all runs</Button>} />
    ) : (
      <Empty title="No runs yet" icon={History} action={<LinkButton href="/">Go to your flows</LinkButton>}>
        Run a flow in its playground, or call a graph through the API. Each thread appears here, step by step.
      </Empty>
    );
  return (
    <Page title="Runs" about="Your threads, of flows and Python graphs alike." actions={filters}>
      <Loaded query={threads} what="your runs">
        {({ rows, hasMore }) =>
          rows.length === 0 ? (
            nothing
          ) : (
            <>
              <Table label="Threads" columns={COLUMNS} rows={rows} keyOf={(thread) => thread.thread_id} />
              <Pager page={filter.page} hasMore={hasMore} onChange={(page) => setFilter({ ...filter, page })} />
            </>
          )
        }
      </Loaded>
    </Page>
  );
}

/** What there is to filter by: the user's flows, and whatever else a listed thread has run. */
function useGraphs(rows: Summary[]) {
  const flows = useFlows().data ?? [];
  const named = [
    ...useSeen(rows, (thread) => thread.graph ?? "").map(({ graph, name }) => [graph ?? "", name] as const),
    ...flows.map(({ flow_id, name }) => [`flow:${flow_id}`, name] as const),
  ];
  const options = [...new Map(named)]
    .filter(([value]) => value)
    .map(([value, name]) => ({ value, label: visible(name) }));
  return [{ value: "", label: "All flows and graphs" }, ...options.sort((a, b) => a.label.localeCompare(b.label))];
}
