import { useState } from "react";
import { api } from "../api/client";
import { useMe } from "../shell/session";
import { Loaded, Notice, Page, Tabs, visible } from "../ui";
import { byUser, SPANS } from "./days";
import { Period, type Span } from "./Period";
import { Today } from "./Today";
import { UsedTable } from "./UsedTable";
import "./usage.css";

/** The longest span is read once, so that choosing another needs no wait. */
const LONGEST = { params: { query: { days: Math.max(...SPANS) } } };

export default function UsagePage() {
  const [count, onCount] = useState(30);
  const own = <Own count={count} onCount={onCount} />;
  const tabs = [
    { id: "own", label: "Yours", content: own },
    { id: "tenant", label: "Whole tenant", content: <Tenant count={count} onCount={onCount} /> },
  ];
  return (
    <Page title="Usage" about="Runs, tokens and what they cost.">
      {useMe().can("admin") ? <Tabs label="Whose usage" tabs={tabs} /> : own}
    </Page>
  );
}

function Own(span: Span) {
  return (
    <Loaded query={api.useQuery("get", "/usage", LONGEST)} what="your usage">
      {(usage) => (
        <div className="usage-sections">
          <Today usage={usage} />
          <Period given={usage.days} {...span} />
        </div>
      )}
    </Loaded>
  );
}

function Tenant(span: Span) {
  return (
    <Loaded query={api.useQuery("get", "/tenant/usage", LONGEST)} what="the tenant’s usage">
      {({ days, is_cut }) => {
        const users = byUser(days, span.count);
        return (
          <div className="usage-sections">
            {is_cut && (
              <Notice tone="warning">
                The figures for {days.at(-1)?.day} and earlier are incomplete, since there are too many. Choose a period
                that starts later.
              </Notice>
            )}
            <Period given={days} {...span} />
            {users.length > 0 && (
              <section className="stack">
                <h2>By user</h2>
                <UsedTable by="User" rows={users} nameOf={({ user }) => visible(user)} />
              </section>
            )}
          </div>
        );
      }}
    </Loaded>
  );
}
