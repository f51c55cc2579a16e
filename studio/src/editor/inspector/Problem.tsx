import { CircleAlert, TriangleAlert } from "lucide-react";
import type { ReactNode } from "react";
import type { Schemas } from "../../api/client";
import { visible } from "../../ui";
import { withCode } from "../fields/withCode";

/** `children` are what can be done about it. */
export function Problem({ problem, children }: { problem: Schemas["FlowProblem"]; children?: ReactNode }) {
  const Icon = problem.is_warning ? TriangleAlert : CircleAlert;
  return (
    <div className={`inspector-problem ${problem.is_warning ? "warning" : ""}`}>
      <Icon role="img" aria-label={problem.is_warning ? "Warning" : "Error"} size={15} />
      <div className="grow">
        <p>{withCode(visible(problem.message))}</p>
        {children}
      </div>
    </div>
  );
}

export const keyOf = ({ node, field, message }: Schemas["FlowProblem"]) => `${node}.${field} ${message}`;
