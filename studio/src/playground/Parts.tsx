/** The pieces of an answer: words, tool calls and outputs. */

import { ChevronRight, LoaderCircle } from "lucide-react";
import type { ReactNode } from "react";
import { Button, Disclosure, DisclosurePanel } from "react-aria-components";
import type { Flow } from "../editor/flow";
import { useEditor } from "../editor/store";
import { Badge, Exact, visible } from "../ui";
import { Markdown } from "../ui/Markdown";
import type { Phase } from "./conversation";
import { outputsFedBy, useNode, useTitle } from "./nodes";
import { textOf } from "./protocol";
import type { Call, Output, Part, Words } from "./story";

export function Parts({ parts, phase }: { parts: Part[]; phase: Phase }) {
  const flow = useEditor((editor) => editor.flow);
  return parts.map((part, index) => {
    // Parts are only ever added at the end.
    const key = `${part.kind} ${index}`;
    if (part.kind === "call") return <ToolCall key={key} {...part} phase={phase} />;
    if (part.kind === "output") return <NodeOutput key={key} {...part} />;
    if (!isAnswer(part, flow)) return <Aside key={key} {...part} />;
    return !isSuperseded(part, parts.slice(index + 1), flow) && <Markdown key={key} text={part.text} />;
  });
}

const isAnswer = ({ kind, by, depth }: Words, flow: Flow) =>
  kind === "text" && (depth === 0 || (depth === 1 && outputsFedBy(flow, by).length > 0));

/** A node's last words stand in for its output until that has come. */
function isSuperseded({ by }: Words, later: Part[], flow: Flow): boolean {
  const outputs = outputsFedBy(flow, by);
  return later.find((part) => part.by === by || outputs.includes(part.by))?.kind === "output";
}

function Fold({ title, children }: { title: ReactNode; children: ReactNode }) {
  return (
    <Disclosure className="playground-fold">
      {({ isExpanded }) => (
        <>
          <Button slot="trigger" className="row small">
            <ChevronRight aria-hidden size={14} />
            {title}
          </Button>
          <DisclosurePanel>{isExpanded && <div className="playground-fold-body">{children}</div>}</DisclosurePanel>
        </>
      )}
    </Disclosure>
  );
}

function Aside({ kind, by, depth, text }: Words) {
  const title = useTitle(by);
  const label = `What ${depth ? title : "it"} ${kind === "text" ? "wrote" : "thought"}`;
  return (
    <Fold title={<span className="clip muted">{label}</span>}>
      <Markdown text={text} />
    </Fold>
  );
}

function ToolCall({ call, result, phase }: Call & { phase: Phase }) {
  const title = (
    <>
      <code>{visible(call.name)}</code>
      <span className="clip grow muted">{visible(JSON.stringify(call.args).slice(1, -1).slice(0, 120))}</span>
      {result?.status === "error" && <Badge tone="danger">not done</Badge>}
      {!result && phase === "running" && <LoaderCircle aria-label="running" size={14} className="spin" />}
      {!result && phase === "waiting" && <Badge tone="warning">waiting</Badge>}
      {!result && phase === "over" && <Badge>no result</Badge>}
    </>
  );
  return (
    <Fold title={title}>
      <span className="label">Arguments</span>
      <Exact value={call.args} copy="Copy the arguments" />
      {result && <span className="label">Result</span>}
      {result && <Exact value={textOf(result)} copy="Copy the result" />}
    </Fold>
  );
}

function NodeOutput({ by, text }: Output) {
  const title = useTitle(by);
  if (useNode(by)?.type !== "text_output") return <Markdown text={text} />;
  return (
    <div className="field">
      <span className="label">
        {title} <span className="muted">{by}</span>
      </span>
      <Exact value={text} copy={`Copy ${title}`} />
    </div>
  );
}
