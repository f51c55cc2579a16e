import { api, type Schemas } from "../api/client";
import { Badge, type Column, counted, dollars, EffectBadge, Exact, Loaded, number, Table, visible } from "../ui";
import { Badges, None, Section } from "./parts";
import { Recipes } from "./Recipes";
import { Webhook } from "./Webhook";

type Policies = Schemas["Policies"];
type Served = Schemas["ServedPolicy"];

const RECIPES = {
  "Ceilings and internal hosts: in settings.toml, in the config folder (~/.config/lockgate on Linux)":
    '[ceilings]\ncost = 20\n\n[network]\ninternal_hosts = ["wiki.corp.example"]',
  "A policy and grants: in the application's code":
    'Agent(model, tools=tools, policy=Policy.from_file("policy.cedar"), grants=[Grant(send_mail, {"to": "team@example.com"})])',
  "Find a policy's mistakes": "lockgate policy check policy.cedar",
};

const TOOL_COLUMNS: Column<Schemas["GovernedTool"]>[] = [
  { title: "Tool", cell: ({ name }) => <code>{visible(name)}</code> },
  { title: "Effect", cell: ({ effect }) => <EffectBadge effect={effect ?? "undeclared"} /> },
  {
    title: "Approvers",
    cell: ({ approvers }) => (approvers.length ? <Badges names={approvers} /> : "The run's owner"),
  },
];

export function Policy() {
  return (
    <>
      <Loaded query={api.useQuery("get", "/policy")} what="the policy">
        {(policies) => <InForce policies={policies} />}
      </Loaded>
      <Section
        title="Changing them"
        about="These bind every tenant, and are what holds when a model is hijacked. So they are in the operator's files, where no login can loosen them."
      >
        <Recipes recipes={RECIPES} />
      </Section>
      <Webhook />
    </>
  );
}

function InForce({ policies }: { policies: Policies }) {
  const governed = policies.served.filter(({ rules, tools }) => rules.length + tools.length > 0);
  return (
    <>
      <Section
        title="Policies and grants"
        about="Those of the agents and graphs that the application serves. With none, a tool's effect decides whether it asks. A flow's own grants are in its editor."
      >
        {governed.map((served) => (
          <ServedCard key={served.name} served={served} />
        ))}
        {!governed.length && <None>The application serves nothing that has tools, a policy or grants.</None>}
      </Section>
      <Section
        title="Limits of a run"
        about="A run has the default unless it names another limit, and never more than the ceiling."
      >
        <Limits policies={policies} />
      </Section>
      <Section title="Internal hosts" about="Lockgate's own tools and webhooks reach only public addresses, and these.">
        <Badges names={policies.internal_hosts} />
      </Section>
    </>
  );
}

function ServedCard({ served: { name, kind, rules, tools } }: { served: Served }) {
  const grants = rules.flatMap((one) => one.grants).length;
  const policy = rules.some((one) => one.policy) ? "a policy" : "no policy";
  return (
    <details className="settings-served card">
      <summary>
        <span className="label">{visible(name)}</span> <Badge>{kind}</Badge>{" "}
        <span className="muted">
          {counted(tools.length, "tool")}, {policy}, {counted(grants, "grant")}
        </span>
      </summary>
      <div className="stack">
        {tools.length > 0 && (
          <Table label={`Tools of ${name}`} columns={TOOL_COLUMNS} rows={tools} keyOf={(tool) => tool.name} />
        )}
        {rules.map((one) => (
          <div key={JSON.stringify(one)} className="field">
            <p className="label">Rules of {visible(one.name)}</p>
            {one.policy && <Exact value={one.policy.trim()} />}
            {one.grants.length > 0 && <Exact value={one.grants.join("\n")} />}
          </div>
        ))}
      </div>
    </details>
  );
}

function amount(limit: string, value: number | undefined) {
  if (value === undefined) return <span className="muted">None</span>;
  if (limit === "cost") return dollars(value);
  return /seconds|timeout/.test(limit) ? `${number(value)} s` : number(value);
}

function Limits({ policies: { default_limits, ceilings } }: { policies: Policies }) {
  const columns: Column<string>[] = [
    { title: "Limit", cell: (limit) => <code>{limit}</code> },
    { title: "Default", isNumber: true, cell: (limit) => amount(limit, default_limits[limit]) },
    { title: "Ceiling", isNumber: true, cell: (limit) => amount(limit, ceilings[limit]) },
  ];
  return <Table label="Limits" columns={columns} rows={Object.keys(default_limits)} keyOf={(limit) => limit} />;
}
