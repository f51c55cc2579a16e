import type { ReactNode } from "react";
import { api, type Schemas } from "../api/client";
import { Badge, type Column, EffectBadge, Exact, Facts, Loaded, Notice, Table, visible, When } from "../ui";
import { Badges, None, Section } from "./parts";
import { Recipes } from "./Recipes";

type Extension = Schemas["Extension"];

const RECIPES = {
  "Add a server, or upgrade it": "lockgate extensions add NAME PACKAGE==VERSION",
  "Declare what its tools do": "lockgate extensions accept NAME TOOL=EFFECT",
  "Review a change, and enable it again": "lockgate extensions approve NAME",
  "Remove it": "lockgate extensions remove NAME",
};

const COLUMNS: Column<Schemas["ExtensionTool"]>[] = [
  { title: "Tool", cell: ({ name }) => <code className="settings-name">{visible(name)}</code> },
  { title: "Effect", cell: ({ effect }) => <EffectBadge effect={effect ?? "undeclared"} /> },
  { title: "It says", cell: ({ description }) => visible(description) },
];

export function Extensions() {
  const query = api.useQuery("get", "/extensions");
  return (
    <>
      <Section
        title="Extensions"
        about="The MCP servers that the operator has approved. Each is pinned, and is disabled if it changes. A tool whose effect is undeclared asks at every call."
      >
        <Loaded query={query} what="the extensions">
          {(all) =>
            all.length ? (
              all.map((one) => <ExtensionCard key={one.name} extension={one} />)
            ) : (
              <None>There are no extensions yet. The first command below adds one.</None>
            )
          }
        </Loaded>
      </Section>
      <Section
        title="Changing them"
        about="An extension is code that runs on the server, for every tenant. So it takes the server's command line, and a stolen login cannot install one."
      >
        <Recipes recipes={RECIPES} />
      </Section>
    </>
  );
}

function ExtensionCard({ extension }: { extension: Extension }) {
  const { name, state, why, tools = [] } = extension;
  return (
    <article className="card stack">
      <div className="row">
        <h3>{visible(name)}</h3>
        <Badge tone={state === "enabled" ? "good" : "danger"}>{state}</Badge>
      </div>
      {why && <Notice tone="warning">{why} Its tools cannot be called until the operator has dealt with that:</Notice>}
      {why && (
        <Exact
          value={`lockgate extensions ${state === "damaged" ? "remove" : "approve"} ${name}`}
          copy="Copy the command"
        />
      )}
      {state !== "damaged" && <Facts facts={factsOf(extension)} />}
      {tools.length > 0 && (
        <Table label={`Tools of ${name}`} columns={COLUMNS} rows={tools} keyOf={(tool) => tool.name} />
      )}
    </article>
  );
}

function factsOf(extension: Extension): Record<string, ReactNode> {
  const { source, kind, approved_by = "", approved_at, hosts, reads, writes, secrets } = extension;
  const given = Object.entries({ Hosts: hosts, Reads: reads, Writes: writes, Secrets: secrets });
  return {
    Source: (
      <>
        <code>{visible(source ?? "")}</code> <span className="muted">({kind})</span>
      </>
    ),
    Approved: approved_at && (
      <>
        <When time={approved_at} />, by {visible(approved_by)}
      </>
    ),
    ...Object.fromEntries(given.map(([what, names = []]) => [what, <Badges key={what} names={names} />])),
  };
}
