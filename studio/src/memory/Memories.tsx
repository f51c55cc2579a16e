import { Brain, History as HistoryIcon, SearchX, Trash2 } from "lucide-react";
import { useState } from "react";
import { api, http } from "../api/client";
import { useMe } from "../shell/session";
import { Badge, Button, Empty, IconButton, LinkButton, Menu, Select, Switch, toast, visible } from "../ui";
import { PAGE_SIZE, Paged, usePages } from "../ui/paging";
import { ForgetItem, ForgetRun } from "./Forget";
import { History } from "./History";
import { dotted, type Item, idOf, pathOf, refreshMemory } from "./items";
import { Purge } from "./Purge";
import { Version } from "./Version";

type Filters = { namespace: string; tainted?: true };
type Opened = { Dialog: typeof History; item: Item };

const UNFILTERED: Filters = { namespace: "" };
/** The option for every namespace, which none can be named. */
const ALL = ".";

async function purge(): Promise<void> {
  await http.DELETE("/memory");
  await refreshMemory();
  toast("Your memory is empty.");
}

export function Memories() {
  const [filters, setFilters] = useState(UNFILTERED);
  const [opened, setOpened] = useState<Opened>();
  const mayChange = useMe().can("run");
  const items = usePages("/memory", filters, (after = "0", signal) =>
    http.GET("/memory", { params: { query: { ...filters, offset: Number(after), limit: PAGE_SIZE } }, signal }),
  );
  const isFiltered = Boolean(filters.namespace || filters.tainted);
  return (
    <>
      {(isFiltered || items.data?.length !== 0) && (
        <div className="row wrap memory-filters">
          <Namespaces value={filters.namespace} onChange={(namespace) => setFilters({ ...filters, namespace })} />
          <Switch
            isSelected={!!filters.tainted}
            onChange={(on) => setFilters({ ...filters, tainted: on || undefined })}
          >
            Only tainted
          </Switch>
          {mayChange && (
            <Purge label="Purge everything" title="Purge all of your memory?" onPurge={purge}>
              Every item in every namespace is removed, whatever the filters show, and the key that sealed them is
              destroyed. Knowledge bases stay.
            </Purge>
          )}
        </div>
      )}
      <Paged
        query={items}
        what="your memory"
        empty={isFiltered ? <NoMatch onClear={() => setFilters(UNFILTERED)} /> : <NothingYet />}
      >
        {(rows) => (
          <ul className="bare memory-list" aria-label="Items">
            {rows.map((item) => (
              <Card key={idOf(item)} item={item} onOpen={(Dialog) => setOpened({ Dialog, item })} />
            ))}
          </ul>
        )}
      </Paged>
      {opened && <opened.Dialog item={opened.item} onClose={() => setOpened(undefined)} />}
    </>
  );
}

function Namespaces({ value, onChange }: { value: string; onChange: (namespace: string) => void }) {
  const found = api.useQuery("post", "/store/namespaces", { body: { limit: 1000 } }).data?.namespaces ?? [];
  const names = new Set([...(found as string[][]).map(dotted), value].filter(Boolean));
  return (
    <Select
      label="Namespace"
      hideLabel
      options={[
        { value: ALL, label: "All namespaces" },
        ...[...names].map((name) => ({ value: name, label: visible(name) })),
      ]}
      value={value || ALL}
      onChange={(name) => onChange(name === ALL ? "" : name)}
    />
  );
}

function Card({ item, onOpen }: { item: Item; onOpen: (dialog: Opened["Dialog"]) => void }) {
  const { run, version } = item.provenance;
  const mayChange = useMe().can("run");
  return (
    <li className="card memory-item">
      <div className="row">
        <h2 className="grow">
          <span className="muted">{visible(dotted(item.namespace))} /</span> {visible(item.key)}
        </h2>
        {version > 1 && <Badge>Version {version}</Badge>}
        <IconButton label={`History of ${pathOf(item)}`} icon={HistoryIcon} onPress={() => onOpen(History)} />
        {mayChange && (
          <Menu
            choices={[
              { label: "Forget this item", isDanger: true, onAction: () => onOpen(ForgetItem) },
              run !== null && {
                label: "Forget all that its run wrote",
                isDanger: true,
                onAction: () => onOpen(ForgetRun),
              },
            ]}
          >
            <IconButton label={`Forget ${pathOf(item)}`} icon={Trash2} />
          </Menu>
        )}
      </div>
      <Version item={item} />
    </li>
  );
}

function NoMatch({ onClear }: { onClear: () => void }) {
  return <Empty title="No item matches" icon={SearchX} action={<Button onPress={onClear}>Clear the filters</Button>} />;
}

function NothingYet() {
  return (
    <Empty title="Nothing is remembered yet" icon={Brain} action={<LinkButton href="/">Open a flow</LinkButton>}>
      Connect a Memory node to an agent’s tools, or give a Python agent <code>memory_tools()</code>. What it remembers
      shows here, with where that came from.
    </Empty>
  );
}
