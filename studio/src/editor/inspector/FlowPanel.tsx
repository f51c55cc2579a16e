/** The flow as a whole: what keeps it from running, its description and its limits. */

import { ArrowRight, CircleCheck } from "lucide-react";
import { Button, counted, TextField } from "../../ui";
import { NodeName } from "../fields/NodeName";
import { change, inspect, isEditable, shownFlow, useEditor } from "../store";
import { Limits } from "./Limits";
import { keyOf, Problem } from "./Problem";

export function FlowPanel() {
  const description = useEditor((editor) => shownFlow(editor).description ?? "");
  const isPreview = useEditor(({ preview }) => !!preview);
  const isDisabled = !useEditor(isEditable);
  const needsLook = useEditor(({ check }) => !!check?.problems.some(({ node, field }) => !node && field === "limits"));
  return (
    <>
      <p className="muted">Select a node to see its settings. These are the whole flow's.</p>
      {!isPreview && <Problems />}
      <TextField
        label="Description"
        rows={3}
        help="Its card shows this, and so does an agent or an MCP client that has it as a tool."
        value={description}
        isReadOnly={isDisabled}
        onChange={(typed) => change((flow) => ({ ...flow, description: typed }), "description")}
      />
      <Limits isDisabled={isDisabled} needsLook={needsLook} />
    </>
  );
}

function Problems() {
  const problems = useEditor(({ check }) => check?.problems);
  const nodes = useEditor(({ flow }) => flow.nodes);
  if (!problems) return null;
  if (problems.length === 0) {
    return (
      <p className="inspector-fine row">
        <CircleCheck aria-hidden size={16} />
        The check found no problems.
      </p>
    );
  }
  const errors = problems.filter(({ is_warning }) => !is_warning).length;
  const warnings = problems.length - errors;
  return (
    <section className="inspector-problems" aria-label="Problems">
      <h3>
        {[errors && `${counted(errors, "problem")} to fix before it runs`, warnings && counted(warnings, "warning")]
          .filter(Boolean)
          .join(", and ")}
      </h3>
      {problems.map((problem) => {
        const id = nodes.find((node) => node.id === problem.node)?.id;
        return (
          <Problem key={keyOf(problem)} problem={problem}>
            {id && (
              <Button small icon={ArrowRight} onPress={() => inspect(id)}>
                <span className="clip">
                  Go to <NodeName id={id} />
                </span>
              </Button>
            )}
          </Problem>
        );
      })}
    </section>
  );
}
