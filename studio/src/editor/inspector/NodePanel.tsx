/** Everything about one node. */

import { Copy, ShieldCheck } from "lucide-react";
import { type ReactNode, useId } from "react";
import { own } from "../../api/json";
import {
  asText,
  Badge,
  Button,
  copyText,
  EffectBadge,
  Exact,
  IconButton,
  LabelBadge,
  TextField,
  visible,
} from "../../ui";
import { checkOf } from "../canvas/scene";
import { useComponent } from "../catalog";
import type { FieldSpec } from "../fields/control";
import { Field } from "../fields/Field";
import { withCode } from "../fields/withCode";
import { type Component, type FlowNode, withNode } from "../flow";
import { change, inspect, isEditable, useEditor } from "../store";
import { Delete } from "./Delete";
import { Fix } from "./Fix";
import { Fold } from "./Fold";
import { keyOf, Problem } from "./Problem";
import { Schedule } from "./Schedule";

export function NodePanel({ node }: { node: FlowNode }) {
  const component = useComponent(node);
  const check = useEditor(checkOf);
  const problems = check?.problems.filter((problem) => problem.node === node.id) ?? [];
  const isPlaceholder = node.type === "placeholder";
  const fields = component && !isPlaceholder ? fieldsOf(component) : [];
  const advanced = fields.filter((field) => field.advanced);
  const typed = advanced.filter(({ name }) => own(node.values, name) !== undefined).length;

  const told = (matches: (field: string | null) => boolean) =>
    problems
      .filter(({ field }) => matches(field))
      .map((problem) => (
        <Problem key={keyOf(problem)} problem={problem}>
          {component && <Fix {...{ problem, node, component }} />}
        </Problem>
      ));
  const entry = (field: FieldSpec) => (
    <Entry key={field.name} node={node} field={field}>
      {told((name) => name === field.name)}
    </Entry>
  );

  return (
    <>
      <Head node={node} component={component} />
      {told((name) => !fields.some((field) => field.name === name))}
      {node.type === "schedule" && <Schedule id={node.id} />}
      {isPlaceholder && <Original node={node} />}
      {!component && node.values && <Exact value={node.values} copy="Copy its values" />}
      <div className="inspector-fields">{fields.filter((field) => !field.advanced).map(entry)}</div>
      {advanced.length > 0 && (
        <Fold
          title="Advanced"
          note={typed ? `${typed} set` : undefined}
          needsLook={advanced.some(({ name }) => problems.some(({ field }) => field === name))}
        >
          {advanced.map(entry)}
        </Fold>
      )}
      <div className="inspector-foot">
        <div className="row">
          <span className="muted small">Id, for tweaks</span>
          <code className="clip grow">{node.id}</code>
          <IconButton label="Copy its id" icon={Copy} onPress={() => copyText(node.id)} />
        </div>
        <Delete />
      </div>
    </>
  );
}

/** Inputs come first, unless it is the settings that make them. */
function fieldsOf({ settings, inputs, ports_vary }: Component): FieldSpec[] {
  return ports_vary ? [...settings, ...inputs] : [...inputs, ...settings];
}

function Head({ node, component }: { node: FlowNode; component?: Component }) {
  const isReadOnly = !useEditor(isEditable);
  const risk = useEditor(({ check }) => own(check?.risk.nodes, node.id));
  const rename = (title: string) =>
    change((flow) => withNode(flow, node.id, (old) => ({ ...old, title })), `${node.id} title`);
  return (
    <div className="inspector-head">
      <TextField
        hideLabel
        label="Title"
        placeholder={component?.title ?? node.id}
        value={node.title ?? ""}
        isReadOnly={isReadOnly}
        onChange={rename}
      />
      <p className="muted">
        {node.title && component && `${component.title}. `}
        {component ? withCode(component.summary) : `Its type is ${visible(node.type)}.`}
      </p>
      {risk && (risk.effect || risk.untrusted || risk.private) && (
        <div className="row wrap">
          {risk.effect && <EffectBadge effect={risk.effect} />}
          {risk.untrusted && <LabelBadge label="untrusted" />}
          {risk.private && <LabelBadge label="private" />}
          <Button small variant="quiet" icon={ShieldCheck} onPress={() => inspect(node.id, "risk")}>
            See its risks
          </Button>
        </div>
      )}
    </div>
  );
}

/** `children` are its problems. */
function Entry({ node, field, children }: { node: FlowNode; field: FieldSpec; children: ReactNode }) {
  const id = useId();
  const isTool = useEditor(({ flow }) => flow.edges.some(({ from }) => from === `${node.id}.tool`));
  const need = isTool && "kind" in field ? "the agent chooses it, if empty" : "required";
  return (
    <div className="field">
      <div className="row">
        <span className="label clip">{field.title}</span>
        {field.required && <span className="muted small">{need}</span>}
        {field.destination && <Badge>destination</Badge>}
      </div>
      <Field node={node} field={field} describedBy={id} />
      <div id={id} className="field">
        {field.help && field.widget !== "file" && <p className="muted small">{withCode(field.help)}</p>}
        {children}
      </div>
    </div>
  );
}

/** What an imported node was. None of it is ever run. */
function Original({ node }: { node: FlowNode }) {
  const parts = {
    "It was": "original",
    "Why it was not converted": "reason",
    "Its settings": "settings",
    "Its source": "source",
  };
  return Object.entries(parts).map(
    ([title, name]) =>
      !!asText(node.values?.[name]) && (
        <div key={name} className="field">
          <span className="label">{title}</span>
          <Exact value={node.values?.[name]} copy={name === "source" ? "Copy its source" : undefined} />
        </div>
      ),
  );
}
